"""Two witnesses, and the ways in which one might try to fool them."""

import threading

import numpy as np
import pandas as pd
import pytest

import recsandbox
from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import verdict
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec
from tests.worlds import SHARED, needs_real_data, pair, rankings, split_of, value


def scores(a, b):
    noise, users = np.random.default_rng(0).normal(size=(2, 400)), np.arange(400)
    return {
        name: Estimate.of(each - each.mean() + mean, users, 400)
        for name, mean, each in zip("ab", (a, b), noise, strict=True)
    }


@pytest.mark.parametrize(
    ("agents", "people", "evidence", "words"),
    [
        ((3, 2), (3, 2), "confirmed", "1.00 ±0.13, or 50% more. Real held-out behaviour confirms"),
        ((3, 2), (2, 2.01), "simulated", "a wins in simulation: it beats b on x."),
        ((3, 2), None, "simulated", "cannot measure the lead over b"),
        ((3, 2), (2, 3), "contradicted", "prefer a to b, but real held-out behaviour says the opposite"),
        ((2.01, 2), (2, 3), "held-out", "held-out behaviour favours b: it may know what they do not"),
        ((2.01, 2), (2.01, 2), "none", "a and b are too close to call on x."),
    ],
)  # fmt: skip
def test_each_kind_of_evidence(agents, people, evidence, words):
    found = Comparison("x", scores(*agents), scores(*people) if people else {})
    (only,) = found.pairs
    assert (only.evidence, only.settled) == (evidence, evidence in ("confirmed", "simulated"))
    assert words in verdict.sentences(found)


def test_every_row_has_evidence_and_its_interval_agrees_with_its_p_value(run):
    table = run(recommenders=["random", "popular", "itemknn", "als"]).comparisons
    assert len(table) == 6 * 13
    assert (table.settled == table.evidence.isin(["confirmed", "simulated"])).all()
    assert ((table.low > 0) == (table.p_holm < 0.05)).all()
    assert (table[table.settled].low > 0).all()
    assert set(table.query("metric == 's_sat'").evidence) <= {"simulated", "none"}
    assert "simulated" not in set(table.query("metric == 'recall@20'").evidence)


def test_the_second_witness_counts_liked_test_items_on_the_same_pages(run, split):
    result = run(session={"early_exit": False})
    hits = result.impressions.merge(split.test.interactions, on=["user_id", "item_id"])
    liked = hits[hits.rating_y > 3].recommender.value_counts() / 160
    assert pair(result).held_out == pytest.approx(liked["als"] - liked["popular"])


def lists_of(use, log, split):
    users = np.arange(log.shape[0])
    policy = RecommenderSpec.parse(use).fit(log, 0)
    top = policy.serve(Request.outside_sessions(users, 20, split.past)).items
    return pd.DataFrame({"user_id": log.user_ids.repeat(20), "item_id": log.item_ids[top.ravel()]})


@pytest.mark.parametrize(
    "path", ["sample", pytest.param(SHARED / "recbole-ml-100k", marks=needs_real_data)]
)
def test_freshness_wins_a_replay_loses_and_a_leak_is_named(run, path, tmp_path):
    split = split_of(path)

    def against(rival, name, rows):
        return run(data={"path": path}, recommenders=[rival, rankings(name, rows, tmp_path)])

    fresher = against("als", "fresher", lists_of("als", split.past, split))
    assert (pair(fresher).better, pair(fresher).evidence) == ("fresher", "confirmed")
    assert "may have seen" not in fresher.verdict
    replay = against("random", "replay", split.valid.interactions)
    assert value(replay, "n_like", "replay").value == 0
    assert "replay ran out of items" in " ".join(replay.findings.cautions)
    leaky = against("popular", "leaky", lists_of("als", split.past + split.test, split))
    assert leaky.verdict.startswith("leaky may have seen test")
    assert "fail" not in set(leaky.scorecard.outcome)
    assert "confirmed" not in set(leaky.comparisons.query("better == 'leaky'").evidence)


def test_a_brain_with_bad_taste_is_contradicted(run):
    class Contrarian(recsandbox.FittedBrain):
        def react(self, page, memory, max_pages):
            did = super().react(page, memory, max_pages)
            did.watched, did.rating[:] = did.p_watch < 0.02, 5
            return did

    result = run(agents={"brain": Contrarian}, recommenders=["random", "als"])
    assert (pair(result).better, pair(result).evidence) == ("random", "contradicted")
    assert result.verdict.startswith("No winner")


def test_a_small_steady_loss_is_called(run):
    rivals = ["als", {"name": "explores", "use": "als", "explore": 0.1}]
    found = pair(run(data={"path": "sample"}, agents={"count": 4000}, recommenders=rivals), "s_sat")
    assert (found.better, found.evidence) == ("als", "simulated")
    assert found.value < 0.04 * 4.5


class Learner:
    """Shows items in order, and tells the test what each copy of it heard."""

    heard = {}

    def fit(self, log):
        self.width = log.shape[1]

    def score(self, user_ids):
        return np.tile(-np.arange(self.width), (len(user_ids), 1))

    def observe(self, feedback):
        self.pages = [*getattr(self, "pages", []), feedback]
        self.heard[self] = pd.concat(self.pages)


def test_a_learner_gets_a_pass_of_its_own_in_which_test_responds(run, split):
    Learner.heard.clear()
    result = run(recommenders=[Learner, "als"])
    from_agents, from_test = Learner.heard.values()
    assert len(from_agents) == (result.impressions.recommender == "Learner").sum()
    in_test = from_test.merge(split.test.interactions, on=["user_id", "item_id"])
    assert len(from_test) == 160 * 20
    assert len(in_test) == in_test.watched.sum() == from_test.watched.sum() > 0
    assert pair(result).evidence == "confirmed"


def test_a_learner_that_cannot_be_copied_is_judged_in_simulation(run):
    model = Learner()
    model.lock = threading.Lock()
    result = run(recommenders=[model, "als"])
    assert "cannot measure the lead over Learner" in result.verdict


def test_two_seeds_of_one_model_settle_nothing_however_far_apart(run):
    class Unsteady:
        def __init__(self, seed):
            self.way = 1 if seed else -1

        def score(self, user_ids):
            return np.tile(self.way * np.arange(160), (len(user_ids), 1))

    result = run(recommenders=[{"name": f"seed {n}", "use": Unsteady, "seed": n} for n in (0, 1)])
    assert pair(result).held_out > 0.2
    assert set(result.comparisons.evidence) == {"none"}
    assert "differ only in their seed, so any gap is training luck." in result.verdict


@pytest.mark.parametrize(
    "study", ["audit", "traits", "interactive", "filter-bubble", "augmentation"]
)
def test_a_study_of_a_recommender_with_nothing_to_show_says_so(run, split, tmp_path, study):
    with pytest.raises(recsandbox.RecsandboxError, match="'replay' has nothing to show"):
        run(study=study, recommenders=[rankings("replay", split.valid.interactions, tmp_path)])
