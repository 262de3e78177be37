import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import recsandbox
from recsandbox.support import draws
from tests.worlds import SHARED, needs_real_data, rankings, world

QUICK = {"study": "audit", "audit": {"panel": False, "sensitivity": False}}


class AtRandom(recsandbox.Brain):
    def react(self, page, memory, max_pages):
        did, luck = (
            recsandbox.Reaction.blank(page),
            draws.mix(page.visitors.agent[:, None], page.items),
        )
        did.watched, did.rating = draws.uniform(luck, 0) < 0.5, np.ceil(5 * draws.uniform(luck, 1))
        return did


class FourStars(recsandbox.FittedBrain):
    def react(self, page, memory, max_pages):
        did = super().react(page, memory, max_pages)
        did.rating[:] = did.expected_rating[:] = 4
        return did


def misbehaving(field, values):
    """A brain that states the fitted chances and ratings, and then does something else."""

    class Misbehaving(recsandbox.FittedBrain):
        def react(self, page, memory, max_pages):
            did = super().react(page, memory, max_pages)
            luck = draws.uniform(draws.mix(page.visitors.agent[:, None], page.items), 0)
            setattr(did, field, values(did, luck))
            return did

    return Misbehaving


def failures(result):
    return " ".join(result.scorecard.query("outcome == 'fail'").found)


def test_the_fitted_brain_passes_and_the_report_opens(run, open_report):
    result = run(
        study="audit", data={"path": world(users=400)[0]}, recommenders=["random", "popular", "als"]
    )
    outcomes = result.scorecard.outcome.value_counts()
    assert (outcomes.sum(), outcomes.get("fail", 0)) == (11, 0)
    assert outcomes["pass"] >= 5
    assert "τ by liking" in " ".join(result.scorecard.found)
    insider = result.insider.set_index(["over", "judge"])
    assert insider.high["agents' own taste model", "p_like"] < 0
    assert insider.low["als", "test liked precision"] > 0
    assert "prefer their own taste model" in " ".join(result.findings.cautions)
    assert result.panel.recommender.nunique() >= 14
    assert set(result.sensitivity["first"]) == {"als"}
    assert result.hls.query("comparison == 'people against people'").value.iloc[0] == pytest.approx(
        0.5, abs=0.1
    )
    assert "Self-preference bias" in open_report(result.report, 375).inner_text("main")


@pytest.mark.parametrize(
    ("brain", "faults"),
    [(AtRandom, ["AUC", "calibration"]), (FourStars, ["RMSE", "total variation"])],
)
def test_a_bad_brain_fails_the_audit_and_its_verdicts_say_so(run, brain, faults):
    found = failures(run(**QUICK, agents={"brain": brain}))
    assert all(fault in found for fault in [*faults, "KS", "discriminator"])
    point = run(agents={"brain": brain}).findings.points[-1]
    assert (point.tone, point.text[:15]) == ("bad", "The agents fail")
    assert (
        "held-out behaviour alone" if brain is AtRandom else "look at watches too"
    ) in point.text


@pytest.mark.parametrize(
    ("field", "values", "fault"),
    [
        ("watched", lambda did, luck: luck < 2, "calibration"),
        ("watched", lambda did, luck: luck < 0, "calibration"),
        ("watched", lambda did, luck: luck < did.p_watch.mean(), "calibration"),
        ("rating", lambda did, luck: did.rating.ravel()[(luck * luck.size).astype(int)], "slope"),
    ],
    ids=["everything", "nothing", "at random", "others' ratings"],
)
def test_what_a_brain_does_is_scored_and_not_only_what_it_states(run, field, values, fault):
    config = {"data": {"path": "sample"}, "recommenders": ["random", "popular", "als"]}
    card = run(**config, agents={"brain": misbehaving(field, values)}).scorecard
    assert card[card.found.str.contains(fault)].outcome.item() != "pass"
    assert field == "rating" or card[card.found.str.contains(fault)].outcome.item() == "fail"


def test_a_silent_brain_fails_where_people_seldom_watch(run):
    silent = misbehaving("watched", lambda did, luck: luck < 0)
    result = run(
        data={"path": world(users=600, items=900)[0]},
        recommenders=["random"],
        agents={"brain": silent},
    )
    assert result.impressions.p_watch.mean() < 0.03
    assert "calibration error 1.000" in failures(result)


def test_no_check_passes_on_ten_users_however_many_clones(run, split, tmp_path):
    ten = split.train.interactions.query("user_id <= 10")[["user_id"]].drop_duplicates()
    lists = rankings("ten", ten.merge(split.train.items, how="cross"), tmp_path)
    card = run(study="audit", agents={"count": 200}, recommenders=["random", lists]).scorecard
    assert len(card) >= 8
    assert set(card.outcome) == {"too few users"}


def test_the_audit_of_many_clones_still_covers_every_user(run):
    few, many = (
        run(agents={"count": count}, recommenders=["als"]).scorecard for count in (160, 40_000)
    )
    assert many.high[0] - many.low[0] <= 1.1 * (few.high[0] - few.low[0])


def test_the_auc_leaves_out_what_agents_know(run, split):
    result = run(**QUICK)
    shown = result.impressions.drop_duplicates(["user_id", "item_id"]).set_index(
        ["user_id", "item_id"]
    )
    valid, test = (
        part.interactions.set_index(["user_id", "item_id"]).index
        for part in (split.valid, split.test)
    )
    unknown = shown[~shown.index.isin(valid)]
    assert result.choices.value[0] == pytest.approx(
        roc_auc_score(unknown.index.isin(test), unknown.p_watch)
    )


@needs_real_data
def test_agent4recs_recorded_run(run):
    audit = QUICK["audit"] | {"recorded": SHARED / "agent4rec-recorded"}
    found = run(
        study="audit",
        audit=audit,
        recommenders=["popular"],
        data={"path": SHARED / "agent4rec-split"},
        agents={"knows": "train"},
    )
    found = found.recorded.set_index(["agents", "measure"]).value
    assert found["recorded"].round(2).tolist() == [0.55, 0.55, 1.07, 0.09]
    assert found["ours", "AUC"] >= 0.75
    assert found["ours", "rating RMSE"] <= 0.84


def test_a_handful_of_agents_is_too_few_to_tell(run):
    assert "takes more agents" in run(agents={"count": 3}).findings.cautions[0]


def test_agents_that_watch_what_nobody_chooses_any_more_fail(run):
    rows = world()[0]
    late = rows.timestamp > rows.timestamp.quantile(0.8)
    result = run(data={"path": rows.assign(item_id=rows.item_id + 1000 * late), "split": "global"})
    assert "calibration" in failures(result)
    assert "100% of test is items that have no train row" in " ".join(result.findings.cautions)
