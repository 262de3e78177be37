import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import yaml

import recsandbox
from recsandbox.experiments.results.run_folder import RunFolder
from tests.worlds import COMMAND, assert_same_tables, command, value, world

EVERY_KIND = [
    "random",
    "popular",
    "als",
    *({"use": n, "epochs": 3} for n in ("mf", "multvae", "lightgcn")),
]


def test_the_folder_holds_the_fixed_files_and_metrics_follow_from_them(run):
    result = run(recommenders=["random", "popular", "als"], agents={"count": 400})
    shown, sessions = result.impressions, result.sessions
    keys = ["recommender", "condition", "round", "agent_id", "user_id"]
    assert list(shown)[:13] == [
        *keys,
        *["page", "slot", "item_id", "p_watch", "aligned", "watched", "expected_rating", "rating"],
    ]
    assert list(sessions)[:8] == [*keys, "pages", "ended", "satisfaction"]
    assert shown[["page", "slot", "round"]].min().tolist() == [1, 1, 1]
    assert shown[["p_watch", "expected_rating"]].notna().all(axis=None)
    assert set(sessions.ended) == {"left", "page_limit"}
    assert (sessions.agent_id.nunique(), sessions.user_id.nunique()) == (400, 160)
    assert {"config", "data_hash", "library_versions", "seconds"} < set(result.manifest)
    agents = (
        shown[shown.recommender == "als"].assign(liked=lambda t: t.rating > 3).groupby("agent_id")
    )
    by_hand = {
        "p_view": agents.watched.mean(), "n_like": agents.liked.sum(), "p_like": agents.liked.mean(),
        "n_exit": agents.page.max(), "mean_rating": agents.rating.mean(),
    }  # fmt: skip
    for metric, each in by_hand.items():
        assert value(result, metric, "als").value == pytest.approx(each.mean())
    for metric in ("p_view", "s_sat", "recall@20"):
        assert value(result, metric, "random").high < value(result, metric, "popular").low
        assert value(result, metric, "popular").high < value(result, metric, "als").low
    assert result.verdict.startswith(
        "als wins: it beats popular and random on likes per session (n_like)."
    )
    assert "confirms the lead over popular and random. A choice log shows only" in result.verdict


def test_offline_metrics_mask_train_and_valid(run, split):
    counts, recalls = split.train.interactions.item_id.value_counts(), []
    order = sorted(split.train.item_ids, key=lambda item: -counts.get(item, 0))
    known = (split.train + split.valid).interactions.groupby("user_id").item_id.agg(set)
    for user, wanted in split.test.interactions.groupby("user_id").item_id:
        recalls.append(wanted.isin([item for item in order if item not in known[user]][:20]).mean())
    assert value(run(), "recall@20", "popular").value == pytest.approx(np.mean(recalls))


@pytest.fixture
def run_with_scrambled(run, split, data, tmp_path):
    def run_with_scrambled(part):
        folder = tmp_path / f"scrambled-{part}"
        folder.mkdir()
        (folder / "items.csv").write_bytes((data / "items.csv").read_bytes())
        for name in ("train", "valid", "test"):
            table = getattr(split, name).interactions
            if name == part:
                table = table.assign(
                    item_id=table.item_id.sample(frac=1, random_state=0).to_numpy(),
                    rating=6 - table.rating,
                )
            table.to_csv(folder / f"{name}.csv", index=False)
        return run(data={"path": folder}, recommenders=EVERY_KIND, session={"early_exit": False})

    return run_with_scrambled


def test_changing_test_changes_no_impression(run_with_scrambled):
    before, after = run_with_scrambled(None), run_with_scrambled("test")
    pd.testing.assert_frame_equal(before.impressions, after.impressions, check_exact=True)
    assert value(after, "recall@20", "als").high < value(before, "recall@20", "als").low


def test_changing_valid_changes_no_recommender(run_with_scrambled):
    before, after = run_with_scrambled(None).impressions, run_with_scrambled("valid").impressions
    both = before.merge(after, on=["recommender", "user_id", "item_id"])
    places = (4 * both.page_y + both.slot_y).groupby([both.recommender, both.user_id])
    assert len(both) > len(before) / 2
    assert places.is_monotonic_increasing.all()  # what neither run leaves out keeps its order
    assert (both.watched_x != both.watched_y).any()


def test_results_are_the_same_at_any_batch_size(run):
    config = {"agents": {"count": 200}, "session": {"rounds": 2}}
    whole = run(**config)
    for size in (3, 37):
        assert_same_tables(whole, run(**config, execution={"batch_size": size}))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(run, data, tmp_path, stop):
    config = {"recommenders": ["popular", "als"], "agents": {"count": 1200}}
    in_slices = config | {"data": {"path": str(data)}, "execution": {"batch_size": 10}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(in_slices))
    out = tmp_path / "out"
    process = subprocess.Popen(
        [*COMMAND, "run", tmp_path / "config.yaml", "--out", out], stderr=subprocess.PIPE
    )
    while len(done := list(out.glob(".parts/*/*.sessions.arrow"))) < 5:
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert not (out / "metrics.csv").exists()
    first = min(done, key=lambda file: file.stat().st_mtime_ns)
    written = first.stat().st_mtime_ns
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shutil.rmtree", lambda *_, **__: None)
        resumed = recsandbox.run(tmp_path / "config.yaml", out)
    assert first.stat().st_mtime_ns == written
    assert_same_tables(resumed, run(**config))


def test_another_runs_folder_is_never_overwritten(run, tmp_path):
    first = run()
    written = first.report.stat().st_mtime_ns
    assert run(out=first.folder).verdict == first.verdict
    for change, name in (({"seed": 1}, "seed"), ({"data": {"path": world(seed=1)[0]}}, "data")):
        with pytest.raises(
            recsandbox.RecsandboxError, match=f"another run, which differs in.*{name}"
        ):
            run(out=first.folder, **change)
    assert first.report.stat().st_mtime_ns == written
    (tmp_path / "thesis.tex").write_text("precious")
    with pytest.raises(recsandbox.RecsandboxError, match="holds other files"):
        run(out=tmp_path)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with (
        RunFolder(tmp_path).claim({}, ""),
        pytest.raises(recsandbox.RecsandboxError, match="under way"),
    ):
        RunFolder(tmp_path).claim({}, "").__enter__()


def test_several_training_seeds_are_all_kept(run):
    result = run(training_seeds=3, recommenders=["random", "als"])
    assert result.sessions.groupby("training_seed").size().tolist() == [320, 320, 320]
    assert not any("one seed" in caution for caution in result.findings.cautions)
    assert any("one seed" in caution for caution in run().findings.cautions)


def test_the_command_reports_a_fault_in_one_line(tmp_path):
    ended = command("run", tmp_path / "absent.yaml")
    assert ended.returncode == 1
    assert ended.stderr.splitlines() == [
        f"Error: There is no config file {tmp_path}/absent.yaml. Check the path."
    ]
