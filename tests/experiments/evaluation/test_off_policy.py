import numpy as np
import pytest

from benchmarks.exposure import obp
from recsandbox.experiments.evaluation import off_policy
from recsandbox.experiments.evaluation.estimates import Estimate


def test_the_estimators_give_what_open_bandit_pipeline_gave():
    theirs = [0.4852941176470588, 0.544118607434423, 0.5250225188908505]  # version 0.4.1
    assert obp.ours(obp.logged(0, is_greedy=True)) == pytest.approx(theirs)


def test_weighting_finds_a_policys_value_where_replay_and_a_wrong_model_do_not():
    chances, logger, policy = np.array([[0.1, 0.3, 0.8], [0.7, 0.25, 0.05], [0, 0.5, 0.5]])
    users, covered = np.arange(3000), []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        items = rng.choice(3, len(users), p=logger)
        rewards = rng.random(len(users)) < chances[items]
        logged = off_policy.Feedback(users, len(users), rewards, logger[items], policy[items])
        direct = Estimate.of(np.full(len(users), policy @ chances / 2), users, len(users))
        found = (
            direct,
            off_policy.replay(logged),
            off_policy.snips(logged),
            off_policy.doubly_robust(logged, chances[items] / 2, direct),
        )
        covered.append([each.low < policy @ chances < each.high for each in found])
    assert np.mean(covered, axis=0) == pytest.approx([0, 0, 0.95, 0.95], abs=0.05)
    assert logged.effective_size == pytest.approx(len(users) / (policy**2 / logger).sum(), rel=0.2)
