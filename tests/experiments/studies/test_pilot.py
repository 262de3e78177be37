import pytest

from recsandbox import RecsandboxError
from tests.worlds import pair


@pytest.fixture
def choices(feed, planted):
    """The same world, for a team that logs only what was watched."""
    log = planted.log.query("watched == 1")[["user_id", "item_id", "timestamp"]]
    return feed | {"data": feed["data"] | {"path": log}}


def test_a_pilot_overturns_what_a_choice_log_says(run, choices, planted):
    before = run(**choices)
    assert pair(before, "n_view").better == "production"
    assert "only who best predicts" in before.verdict
    plan = run(**choices, study="pilot", pilot={"difference": 0.08})
    assert list(plan.pilot) == ["user_id", "item_id", "propensity"]
    assert f"Show the {len(plan.pilot):,} pairs" in plan.verdict
    assert plan.pilot_gaps.uniform_impressions[0] > 3 * len(plan.pilot)
    answered = choices["data"] | {"random_sample": planted.answer(plan.pilot)}
    after = run(**choices | {"data": answered})
    assert (pair(after, "n_view").better, pair(after, "n_view").evidence) == (
        "candidate",
        "confirmed",
    )
    assert "best predicts" not in after.verdict
    assert f"the {len(plan.pilot):,} answers in your random sample" in after.verdict
    unweighted = answered["random_sample"].drop(columns="propensity")
    with pytest.raises(RecsandboxError, match="Add the `propensity` column"):
        run(**choices | {"data": answered | {"random_sample": unweighted}})
    assert "pilot" not in run(
        **choices | {"data": answered}, study="pilot", pilot={"difference": 0.1}
    )
    unused = run(**choices | {"data": answered}, agents={"calibrate": False})
    assert unused.impressions.equals(before.impressions)


def test_with_impressions_the_plan_is_for_the_open_call(run, feed):
    rivals = [
        {
            "name": "explores",
            **{k: v for k, v in feed["recommenders"][1].items() if k != "name"},
            "explore": 0.1,
        }
    ]
    plan = run(
        **feed | {"recommenders": feed["recommenders"] + rivals},
        study="pilot",
        pilot={"impressions": 500},
    )
    assert plan.pilot_gaps[["first", "second"]].to_numpy().tolist() == [["candidate", "explores"]]
    assert len(plan.pilot) == 500


@pytest.mark.parametrize(
    ("recommenders", "message"),
    [
        (["popular"], "two or more"),
        (["popular", {"name": "again", "use": "popular"}], "the same lists"),
    ],
)
def test_a_pilot_needs_rivals(run, recommenders, message):
    with pytest.raises(RecsandboxError, match=message):
        run(study="pilot", recommenders=recommenders)
