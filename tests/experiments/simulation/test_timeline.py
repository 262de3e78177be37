import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml

import recsandbox
from recsandbox.support.errors import ConfigError, RecsandboxError
from tests.worlds import COMMAND, assert_same_tables, drifting, row, value

PLUGINS = """
import os, pathlib
import recsandbox

def note(text):
    with open(os.environ["CALLS"], "a") as file:
        print(text, file=file)

class Learner:
    def fit(self, log):
        self.counts = dict(zip(log.item_ids, log.popularity))

    def start_day(self, day):
        self.day = day.number

    def observe(self, feedback):
        for item, watched in zip(feedback.item_id, feedback.watched):
            self.counts[item] += 3 * watched - 1

    def recommend(self, user_id, k, exclude, recent):
        note(f"recommend {self.day}")
        if self.day == int(os.environ.get("KILL", -1)):
            os.kill(os.getpid(), 9)
        merit = {item: count + 20 * (item - 1 in recent[:2]) for item, count in self.counts.items()}
        return sorted(merit.keys() - exclude, key=lambda item: (-merit[item], item))[:k]

class Brain(recsandbox.FittedBrain):
    def react(self, page, memory, max_pages):
        note(f"react {page.visitors.day.min()}")
        return super().react(page, memory, max_pages)
"""


@pytest.fixture(scope="module")
def month(tmp_path_factory, data):
    config = {
        "data": {"path": data, "columns": {"timestamp": ""}},
        "timeline": {"days": 14, "retrain_every": 0},
    }
    config |= {"recommenders": ["random", "popular", "als"], "agents": {"count": 800}}
    return config, recsandbox.run(config, tmp_path_factory.mktemp("month"))


def test_the_days_add_up_from_the_sessions(month):
    result = month[1]
    assert list(result.days) == [
        "recommender",
        "condition",
        "day",
        "metric",
        "value",
        "low",
        "high",
    ]
    sessions, days = (
        result.sessions.query("recommender == 'als'"),
        result.days.query("recommender == 'als'"),
    )
    days, by_day = (
        days.pivot(index="day", columns="metric", values="value"),
        sessions.groupby("day"),
    )
    np.testing.assert_allclose(
        days[["visits", "watches", "likes"]] * 800,
        by_day.agg(n=("day", "size"), w=("watched", "sum"), l=("liked", "sum")),
    )
    np.testing.assert_allclose(days.total_likes, days.likes.cumsum())
    for day in (1, 8):
        assert days.retention[day] == pytest.approx(
            sessions[sessions.day.between(day, day + 6)].agent_id.nunique() / 800
        )
    assert days.retention[14] == pytest.approx(days.retention[8], abs=0.06)
    assert value(result, "total_likes", "als").value == pytest.approx(days.total_likes[14])
    assert (sessions.groupby("agent_id").cumcount() + 1 == sessions["round"]).all()
    assert result.verdict.startswith(
        "als wins in simulation: it beats popular and random on likes per agent (total_likes)."
    )


def test_satisfaction_brings_people_back_and_the_baseline_keeps_the_logs_rate(month, tmp_path):
    config, usual = month
    assert value(usual, "retention", "random").value < value(usual, "retention", "als").value - 0.05
    for label, size in (("none", 0), ("twice as strong", 4)):
        other = recsandbox.run(config, tmp_path / label, {"assumptions.return_effect": size})
        visits = other.metrics.query("metric == 'total_visits'").set_index("recommender").value
        assert (visits.nunique() == 1) == (size == 0)
        assert visits["popular"] == pytest.approx(
            value(usual, "total_visits", "popular").value, rel=0.04
        )
        # The report's range is drawn with no second simulation.
        assert row(usual.return_range, label, "als").value == pytest.approx(
            value(other, "total_likes", "als").value, rel=0.08
        )


def test_results_are_the_same_at_any_batch_size(tmp_path):
    config = {
        "data": drifting(80),
        "recommenders": [{"use": "sequential", "explore": 0.2}, "sequential"],
        "agents": {"count": 120},
        "timeline": {"days": 4, "retrain_every": 2},
    }
    config["recommenders"][0]["name"] = "exploring"
    whole, cut = (
        recsandbox.run(config, tmp_path / str(size), {"execution.batch_size": size})
        for size in (4096, 47)
    )
    assert_same_tables(whole, cut)
    pd.testing.assert_frame_equal(whole.days, cut.days, check_exact=True)


def test_a_killed_run_resumes_from_its_last_day(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGINS)
    drifting(60)["path"].to_csv(tmp_path / "log.csv", index=False)
    config = {
        "data": {"path": "log.csv"},
        "recommenders": ["mine.py:Learner"],
        "agents": {"brain": "mine.py:Brain"},
        "timeline": {"days": 9, "retrain_every": 4},
        "assumptions": {"rest_days": 2, "visit_rate": 0.6},
    }
    (file := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.setenv("CALLS", str(calls := tmp_path / "calls"))
    whole = recsandbox.run(file, tmp_path / "whole")
    monkeypatch.setenv("KILL", "7")
    assert (
        subprocess.run(
            [*COMMAND, "run", file, "--out", tmp_path / "run"], capture_output=True
        ).returncode
        == -9
    )
    monkeypatch.delenv("KILL")
    calls.unlink()
    assert_same_tables(whole, recsandbox.run(file, tmp_path / "run"))
    # Days 0 and 1 are for scoring it against held-out rows.
    assert set(calls.read_text().splitlines()) == {"recommend 0", "recommend 1"} | {
        f"{call} {day}" for call in ("react", "recommend") for day in (7, 8, 9)
    }


def test_retraining_gets_train_and_the_feedback_so_far_in_order(run, split):
    logs = []

    class Spy:
        def fit(self, log):
            logs.append(log)

        def score(self, user_ids, recent):
            seen.append((len(logs), (recent >= 0).sum()))
            return np.tile(logs[0].popularity, (len(user_ids), 1))

    seen = []
    result = run(
        recommenders=[Spy],
        timeline={"days": 5, "retrain_every": 2, "daily": True},
        agents={"count": 320},
    )
    watched = result.impressions.query("watched and agent_id % 2 == 0")
    assert len(logs) == 3
    for log, days in zip(logs, (0, 2, 4), strict=True):
        added = log.interactions[log.interactions.timestamp > split.past.time.max()]
        expected = watched.query(f"day <= {days}").sort_values(["day", "page", "slot", "user_id"])
        assert (
            added[["user_id", "item_id", "rating"]].to_numpy().tolist()
            == expected[["user_id", "item_id", "rating"]].to_numpy().tolist()
        )
        assert len(log) == len(log.events) == len(split.train) + len(added)
    assert next(count for fits, count in seen if fits == 2) == 0 < max(count for _, count in seen)


class Weekdays(recsandbox.Simulation):
    def available(self):
        return super().available() & (self.log.item_ids % 2 == self.day % 2)

    def visitors(self, user_ids, due):
        return (due & (self.day != 2)) | (user_ids == 7)


class OnlyOne(recsandbox.Simulation):
    def visitors(self, user_ids, due):
        return user_ids == 7


class Broken(recsandbox.Simulation):
    def available(self):
        return 1 / 0


def test_the_mesa_model_can_be_subclassed(run):
    result = run(recommenders=["popular"], timeline={"days": 4, "model": Weekdays})
    assert (result.impressions.item_id % 2 == result.impressions.day % 2).all()
    visitors = result.sessions.groupby("day").user_id.agg(list)
    assert visitors[2] == [7]
    assert len(visitors[3]) > 20
    retention = run(recommenders=["popular"], timeline={"days": 9, "model": OnlyOne}).days.query(
        "metric == 'retention'"
    )
    assert retention.value.iloc[1:3].tolist() == pytest.approx([1 / 160] * 2)
    with pytest.raises(RecsandboxError, match="The model Broken failed with ZeroDivisionError"):
        run(timeline={"days": 2, "model": Broken})


def test_llm_agents_run_on_the_same_clock(run_llm):
    result = run_llm(timeline={"days": 5, "retrain_every": 2}, session={"max_pages": 1})
    assert 1 < result.sessions.day.nunique() <= 5
    assert len(result.sessions) < 12 * 5
    assert result.sessions.reflection.str.len().min() > 0


def test_a_timeline_on_which_nobody_comes_is_refused(run):
    with pytest.raises(RecsandboxError, match="No agent visited"):
        run(
            timeline={"days": 1},
            agents={"count": 2},
            data={"path": drifting(60)["path"]},
            assumptions={"visit_rate": 1e-9},
        )


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"timeline": {}, "session": {"rounds": 2}}, "timeline.daily"),
        ({"timeline": {"day": 3}}, "'days'"),
        ({"timeline": {"days": 10**6}}, "1000"),
        ({"timeline": {"model": "recsandbox:Brain"}}, "Subclass recsandbox.Simulation"),
        ({"timeline": {}, "compare": {"baseline": "prod"}}, "no recommender is called 'prod'"),
        ({"compare": {"metric": "total_likes"}}, "needs days"),
        ({"timeline": {}, "compare": {"metric": "total_value"}}, "needs values"),
    ],
)
def test_a_wrong_timeline_is_refused(run, sections, words):
    with pytest.raises(ConfigError, match=words):
        run(**sections)
