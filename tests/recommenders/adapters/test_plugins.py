import random
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from implicit.nearest_neighbours import BM25Recommender

import recsandbox
from recsandbox.recommenders.spec import BUILT_IN
from recsandbox.support.errors import RecommenderError
from tests.worlds import CASES, ROOT, assert_same_tables, value

ITEMS = list(range(1001, 1161))
SOURCE = """
from {helper} import STEP

class Model:
    def fit(self, log):
        self.order = list(log.items.item_id)[::STEP]
        log.interactions["item_id"] = log.matrix.data[:] = 0

    def recommend(self, user_id, k, exclude):
        return [item for item in self.order if item not in exclude][:k]
"""


def in_order(user_id, k, exclude):
    return [item for item in ITEMS if item not in exclude][:k]


class Scorer:
    def __init__(self, fill=None, columns=160):
        self.fill, self.columns = fill, columns

    def score(self, user_ids):
        return np.tile(self.fill or -np.arange(160.0), (len(user_ids), 160))[:, : self.columns]


FAULTS = {
    "the unknown item 7": lambda user, k, exclude: [7, 8, 9, 10],
    "a repeated item": lambda user, k, exclude: in_order(user, 1, exclude) * k,
    "the excluded item": lambda user, k, exclude: ITEMS[:k],
    "too few items": lambda user, k, exclude: in_order(user, 2, exclude),
    "of the wrong type": lambda user, k, exclude: list(map(str, in_order(user, k, exclude))),
    "a NoneType": lambda user, k, exclude: None,
    "a NaN score": Scorer(np.nan),
    r"ZeroDivisionError.*test_plugins.py, line": lambda user, k, exclude: 1 / 0,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_names_the_recommender_the_user_and_the_cause(cause, data, run):
    message = rf"'mine' .*user \d+.*{cause}"
    with pytest.raises(RecommenderError, match=message):
        recsandbox.check(FAULTS[cause], data, name="mine")
    with pytest.raises(RecommenderError, match=message):
        run(recommenders=[{"name": "mine", "use": FAULTS[cause]}])


def test_the_check_finds_wrong_shapes_and_unrepeatable_results(data):
    with pytest.raises(RecommenderError, match="shape"):
        recsandbox.check(Scorer(columns=10), data)
    with pytest.raises(RecommenderError, match="unrepeatable"):
        recsandbox.check(lambda u, k, exclude: random.sample(in_order(u, 99, exclude), k), data)


@pytest.mark.parametrize(
    "target",
    [
        *sorted(set(BUILT_IN) - {"http", "rankings", "llm", "buy_again"}),
        "implicit.als:AlternatingLeastSquares",
        "implicit.nearest_neighbours:CosineRecommender",
        BM25Recommender(K=50),
    ],
)
def test_built_ins_and_implicit_models_pass_the_check(target, data):
    assert recsandbox.check(target, data) is None


def test_implicits_bpr_repeats_with_one_seed(tmp_path):
    config = CASES / "implicit-bpr-unrepeatable" / "config.yaml"
    assert_same_tables(*(recsandbox.run(config, tmp_path / name) for name in "ab"))


def test_every_way_to_name_a_model_gives_the_same_run(run, tmp_path, monkeypatch):
    (tmp_path / "my_step.py").write_text("STEP = 1")
    (tmp_path / "my_models.py").write_text(SOURCE.format(helper="my_step"))
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[recsandbox.recommenders]\nmine = my_models:Model"
    )
    monkeypatch.syspath_prepend(tmp_path)
    ways = [in_order, Scorer, Scorer(), f"{tmp_path}/my_models.py:Model", "my_models:Model", "mine"]
    first, *others = (run(recommenders=[{"name": "m", "use": use}, "als"]) for use in ways)
    for other in others:
        assert_same_tables(first, other)


def test_a_failure_spares_the_others_and_an_edit_is_never_served_stale(run, tmp_path, capfd):
    (tmp_path / "edited.py").write_text(SOURCE.format(helper="edited_step"))
    config = {"recommenders": [f"{tmp_path}/edited.py:Model", "als"], "out": tmp_path / "out"}

    def with_step(step):
        (tmp_path / "edited_step.py").write_text(f"STEP = {step:2}")
        return run(**config).impressions.query("recommender == 'Model'").item_id.mean()

    with pytest.raises(RecommenderError, match="step cannot be zero.*other results are in"):
        with_step(0)
    assert set(recsandbox.open_run(tmp_path / "out").metrics.recommender) == {"als"}
    capfd.readouterr()
    assert with_step(1) < 1030
    assert "Browsing als" not in capfd.readouterr().err
    assert with_step(-1) > 1130
    assert "Model" in set(recsandbox.open_run(tmp_path / "out/earlier/2").metrics.recommender)


def test_a_learner_hears_what_a_platform_would_log(run):
    class Listener(Scorer):
        heard = []

        def observe(self, feedback):
            self.heard.append(feedback)

    result = run(recommenders=[Listener], agents={"count": 300}, execution={"batch_size": 7})
    heard = pd.concat(Listener.heard[:5]).sort_values(
        ["agent_id", "page", "slot"], ignore_index=True
    )
    assert len(Listener.heard) == 5 + 5  # the agents' pages, and then the held-out pass
    assert not {"p_watch", "would_rate", "aligned"} & set(heard)
    pd.testing.assert_frame_equal(heard, result.impressions[list(heard)])


def test_the_adaptive_model_beats_its_frozen_self(run):
    frozen = {"name": "frozen", "use": "adaptive", "step": 0}
    config = {
        "data": {"path": "sample"},
        "recommenders": ["adaptive", frozen],
        "agents": {"count": 4000},
    }
    result = run(**config)
    gap = result.comparisons.query("metric == 'p_view'").iloc[0]
    assert (gap.better, gap.low > 0) == ("adaptive", True)
    assert_same_tables(result, run(**config, execution={"batch_size": 1333}))


def test_the_example_service_serves_a_run(run):
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/service.py", "0"], stdout=subprocess.PIPE, text=True
    ) as service:
        try:
            live = {"use": "http", "url": service.stdout.readline().strip(), "send_train": True}
            result = run(
                recommenders=["popular", live, live | {"name": "learns", "send_feedback": True}]
            )
        finally:
            service.kill()
    pages = {
        name: rows.item_id.tolist() for name, rows in result.impressions.groupby("recommender")
    }
    assert value(result, "p_view", "http").value == pytest.approx(
        value(result, "p_view", "popular").value, abs=0.02
    )
    assert pages["learns"] != pages["http"]


@pytest.mark.parametrize(
    ("status", "delay", "cause"),
    [(500, 0, "HTTP 500"), (200, 0, "not JSON"), (200, 1, "within 0.3 s")],
)
def test_a_failing_service_is_named(status, delay, cause, data):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(delay)
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RecommenderError, match=cause):
            recsandbox.check(
                "http", data, url=f"http://127.0.0.1:{server.server_port}", timeout=0.3
            )


def test_a_plug_in_on_a_built_in_model_scores_as_that_model_does(run):
    class Same:
        def fit(self, log):
            self.base = recsandbox.make_model("als")
            self.base.fit(log)

        def score(self, user_ids):
            return self.base.score(user_ids)

    assert (run(recommenders=["als", Same]).comparisons.value == 0).all()
    with pytest.raises(recsandbox.RecsandboxError, match="changes pages"):
        recsandbox.make_model("als", diversify=0.5)


def test_a_rankings_file_may_name_its_ids_as_the_log_does(data, run, tmp_path):
    names = {"user_id": "viewer", "item_id": "clip"}
    log = pd.read_csv(data / "ratings.csv").rename(columns=names)
    log.assign(viewer=log.viewer % 160 + 1, rank=1).to_csv(tmp_path / "lists.csv")
    lists = {"use": "rankings", "path": str(tmp_path / "lists.csv")}
    result = run(data={"path": log, "columns": names}, recommenders=[lists])
    assert result.sessions.user_id.nunique() == 160
