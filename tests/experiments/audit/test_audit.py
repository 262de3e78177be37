import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import recsandbox
from recsandbox.agents.settings import Assumptions
from recsandbox.experiments.audit import sensitivity, two_sample
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.support import draws
from recsandbox.support.errors import DataError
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
    assert run(agents={"brain": brain}).findings.cautions[0].startswith("The agents fail")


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


@pytest.mark.parametrize("count", [10, 500])
def test_no_check_passes_on_ten_users_however_many_clones(run, split, tmp_path, count):
    ten = split.train.interactions.query("user_id <= 10")[["user_id"]].drop_duplicates()
    lists = rankings("ten", ten.merge(split.train.items, how="cross"), tmp_path)
    card = run(
        study="audit", agents={"count": count}, recommenders=["random", "als", lists]
    ).scorecard
    assert len(card) >= 8
    assert set(card.outcome) == {"too few users"}


def test_the_audit_of_many_clones_still_covers_every_user(run):
    few, many = (
        run(agents={"count": count}, recommenders=["als"]).scorecard for count in (160, 40_000)
    )
    assert many.high[0] - many.low[0] <= 1.1 * (few.high[0] - few.low[0])


def test_the_sensitivity_study_varies_every_assumption():
    varied = {
        key for factors in (sensitivity.FATIGUE | sensitivity.FITTED).values() for key in factors
    }
    assert varied == set(Assumptions.model_fields)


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


def test_an_llm_is_also_tried_with_another_prompt_and_slot_order(run_llm, server):
    result = run_llm(
        study="audit",
        audit={"panel": False},
        recommenders=["random", "popular"],
        session={"max_pages": 1},
    )
    assert {"reworded prompt", "slots shuffled"} < set(result.sensitivity.variation)
    assert any(prompt.startswith("Play the person") for prompt in server.prompts)


def test_small_samples_get_exact_tests_with_ties():
    first, second = np.array([1, 2, 2, 3]), np.array([2, 3, 4, 4, 5])
    pooled, found = np.r_[first, second], two_sample.two_sample(first, second, 0)
    ways = [(pooled[list(rows)], np.delete(pooled, rows)) for rows in combinations(range(9), 4)]
    assert (found["u"], found["ks"]) == (2.5, pytest.approx(0.6))
    assert found["u_p"] == pytest.approx(
        np.mean([abs(stats.mannwhitneyu(*w).statistic - 10) >= 7.5 for w in ways])
    )
    assert found["ks_p"] == pytest.approx(
        np.mean([stats.ks_2samp(*w).statistic >= 0.6 - 1e-9 for w in ways])
    )


def test_large_samples_get_monte_carlo_with_the_plus_one():
    found = two_sample.two_sample(np.arange(50), np.arange(50) + 100, 0)
    assert found["ks_p"] == found["u_p"] == 1 / (two_sample.RESAMPLES + 1)


def test_the_users_needed_would_settle_a_call_four_times_in_five():
    rng = np.random.default_rng(0)
    pilot = stats.zscore(rng.normal(size=100)) + 0.1
    users = int(sensitivity.users_to_settle(Estimate.of(pilot, np.arange(100), 100)))
    settled = stats.ttest_1samp(rng.normal(0.1, 1, (users, 2000)), 0).pvalue < 0.05
    assert settled.mean() == pytest.approx(0.8, abs=0.03)


@pytest.fixture
def audit_dialogues(run, tmp_path):
    rng = np.random.default_rng(0)

    def session(number, human, policy):
        words = ["um", "got", "any", "films?"] if human else ["Please", "recommend", "more"]
        turns = [
            " ".join(rng.choice(words, 5))
            for _ in range(rng.integers(2, 5) + 3 * (policy == "worse" and human))
        ]
        row = {
            "session_id": number,
            "participant_id": f"p{number}",
            "policy": policy,
            "user_turns": turns,
        }
        return (
            row
            | {"is_human": human, "annotations": {"human": human}}
            | ({} if human else {"simulator_training_sessions": [1]})
        )

    def audit_dialogues(change=lambda corpus: None):
        train = [session(n, n % 2 == 1, "better") for n in range(120)]
        heldout = [
            session(n, n % 2 == 1, "better" if n % 4 < 2 else "worse") for n in range(120, 360)
        ]
        change(corpus := {"train": train, "heldout": heldout})
        (tmp_path / "dialogues.json").write_text(json.dumps(corpus))
        return run(study="audit", audit={"dialogues": tmp_path / "dialogues.json"})

    return audit_dialogues


def test_dialogues_get_all_three_checks(audit_dialogues):
    result = audit_dialogues()
    control, _, accuracy, likeness = result.hls.value
    assert (accuracy, control, likeness) == (
        1,
        pytest.approx(0.5, abs=0.15),
        pytest.approx(0, abs=0.1),
    )
    turns = result.counterfactual.query("statistic == 'turns'").set_index("shift").value
    assert turns.tolist() == pytest.approx([3, 0, -3], abs=0.5)


def test_the_discriminator_sees_no_label(audit_dialogues):
    def same_words(corpus):
        for row in corpus["train"] + corpus["heldout"]:
            row["user_turns"] = ["hello"]

    assert audit_dialogues(same_words).hls.value[2] == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"participant_id": "p3"}, "share the participant_id 'p3'"),
        ({"session_id": 3}, "share the session_id '3'"),
        ({"simulator_training_sessions": [121]}, "trained on the held-out session '121'"),
        ({"user_turns": "hello"}, "heldout.0.user_turns"),
    ],
)
def test_dialogues_that_leak_are_refused(audit_dialogues, change, message):
    with pytest.raises(DataError, match=message):
        audit_dialogues(lambda corpus: corpus["heldout"][0].update(change))


def test_a_random_sample_calibrates_ratings(run, data, tmp_path):
    sample = pd.DataFrame({"user_id": range(1, 161), "item_id": range(1160, 1000, -1), "rating": 1})
    sample.to_csv(tmp_path / "sample.csv", index=False)
    config = {"data": {"path": data, "random_sample": str(tmp_path / "sample.csv")}}
    lowered, plain = (
        run(**config, agents={"calibrate": on}).impressions.expected_rating.mean()
        for on in (True, False)
    )
    assert lowered < plain - 0.5


@needs_real_data
def test_coat(run):
    found = run(
        study="audit", data={"path": SHARED / "coat", "random_sample": 0.05}
    ).random_exposure
    found = found.set_index(["guess", "measure"]).value
    assert found["agents, calibrated", "RMSE"] <= 1.08
    assert abs(found["agents, calibrated", "less people's mean"]) <= 0.15


@needs_real_data
def test_agent4recs_recorded_run(run):
    audit = QUICK["audit"] | {"recorded": SHARED / "agent4rec-recorded"}
    found = run(
        study="audit",
        audit=audit,
        data={"path": SHARED / "agent4rec-split"},
        agents={"knows": "train"},
    )
    found = found.recorded.set_index(["agents", "measure"]).value
    assert found["recorded"].round(2).tolist() == [0.55, 0.55, 1.07, 0.09]
    assert found["ours", "AUC"] >= 0.75
    assert found["ours", "rating RMSE"] <= 0.84


@needs_real_data
@pytest.mark.parametrize("name", ["crsarena-dial", "redial"])
def test_people_do_not_fail_as_people(run, name):
    card = run(study="audit", audit={"dialogues": SHARED / name}).scorecard
    assert len(card) == 2
    assert "fail" not in set(card.outcome)


def test_a_handful_of_agents_is_too_few_to_tell(run):
    assert "too little held-out data" in run(agents={"count": 3}).findings.cautions[0]
