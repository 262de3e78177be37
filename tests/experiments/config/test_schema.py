"""Every key changes the outcome, or it should go."""

import pytest

import recsandbox
from recsandbox.agents.settings import Assumptions
from recsandbox.experiments.config.schema import Config
from recsandbox.recommenders.spec import RecommenderSpec

DAYS = {"timeline.days": 8, "timeline.retrain_every": 0, "data.columns": {"timestamp": ""}}
NEED_MORE = {
    "unrated_worth": {"data.columns": {"rating": ""}},
    "rest_pages": {"session.rounds": 2},
    "reflection_decay": {"session.rounds": 2},
    "rest_days": {"session.rounds": 4},
    "visit_rate": DAYS,
    "quit_rate": DAYS,
    "return_effect": DAYS,
    "social_effect": None,
}
"""Assumptions that show only under other settings."""
CHANGES = {
    "seed": 1, "training_seeds": 2, "data.split": "random", "data.shares": [0.5, 0.3, 0.2],
    "data.liked_above": 4, "data.columns": {"timestamp": ""}, "agents.count": 99, "agents.knows": "train",
    "agents.memory": "none", "agents.luck": 1, "agents.traits": [], "session.page_size": 5,
    "session.max_pages": 4, "session.early_exit": False, "session.rounds": 2, "session.critiques": "never",
    "recommenders.m.diversify": 0.5, "recommenders.m.explore": 0.5, "recommenders.m.listen": 3,
    "data.repeats": True, "agents.hold_out": 0.5, "data.unrated": 1,
} | {
    f"assumptions.{key}": value / 2 for key, value in Assumptions()
    if key not in (*NEED_MORE, "hidden_selection")
}  # fmt: skip
# Tested with the features that they belong to.
ELSEWHERE = {
    "data.path", "data.items", "data.date_format", "data.noun", "data.random_sample", "agents.brain",
    "data.time_unit", "agents.drift", "data.history", "data.users", "data.events", "data.context",
    "assumptions.hidden_selection",
    "agents.calibrate", "agents.embeddings", *(f"assumptions.{key}" for key in NEED_MORE),
}  # fmt: skip


def test_each_key_changes_the_metrics(data, tmp_path):
    config = {"data": {"path": data}, "recommenders": [{"name": "m", "use": "als", "listen": 1}]}
    usual = recsandbox.run(config, tmp_path / "usual").metrics
    assert [
        k
        for k, v in CHANGES.items()
        if recsandbox.run(config, tmp_path / k, {k: v}).metrics.equals(usual)
    ] == []
    sections = ("data", "agents", "session", "assumptions")
    assert {f"{name}.{key}" for name in sections for key, _ in getattr(Config(), name)} <= {
        *CHANGES,
        *ELSEWHERE,
    }


@pytest.mark.parametrize("key", [key for key, changes in NEED_MORE.items() if changes])
def test_an_assumption_that_needs_other_settings_changes_the_metrics(key, data, tmp_path):
    given = getattr(Assumptions(), key)
    usual, halved = (
        recsandbox.run(
            {
                "data": {"path": data},
                "assumptions": {key: type(given)(given / by)},
                "recommenders": ["als"],
            },
            tmp_path / str(by),
            NEED_MORE[key],
        ).metrics
        for by in (1, 2)
    )
    assert not usual.equals(halved)


@pytest.mark.parametrize("name", ["als", "mf", "lightgcn", "multvae", "itemknn"])
def test_each_option_of_a_model_changes_its_scores(name, split):
    def scores(**options):
        usual = (
            {"epochs": 3, "regularisation": 1}
            if name == "als"
            else {"epochs": 3}
            if name != "itemknn"
            else {}
        )
        return (
            RecommenderSpec.parse({"use": name} | usual | options)
            .fit(split.train, 0)
            .model.score([1])
        )

    usual, options = scores(), RecommenderSpec.parse(name).target.Options()
    others = {key: type(value or 2)((value or 4) / 2) for key, value in options if key != "device"}
    others["liked_only"] = True
    assert [key for key, value in others.items() if (scores(**{key: value}) == usual).all()] == []
