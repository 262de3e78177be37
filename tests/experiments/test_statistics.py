import numpy as np
import pytest
from scipy import stats

from recsandbox.experiments import verdict
from recsandbox.experiments.statistics import Estimate, holm

USERS = np.arange(200)


def estimate(values, users=USERS):
    return Estimate.of(values, users, len(USERS))


def test_an_interval_is_what_resampling_users_gives():
    values = np.random.default_rng(0).normal(size=200)
    low, high = stats.bootstrap((values,), np.mean, rng=0).confidence_interval
    assert (estimate(values).low, estimate(values).high) == pytest.approx((low, high), abs=0.01)


def test_a_difference_is_the_paired_t_test():
    first, noise = np.random.default_rng(0).normal(size=(2, 200))
    second = first + 0.1 * noise + 0.01
    gap = estimate(first) - estimate(second)
    assert gap.p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_clones_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=200)
    assert estimate(values.repeat(50), USERS.repeat(50)).margin == pytest.approx(
        estimate(values).margin
    )


def test_intervals_cover_the_luck_of_training():
    rng = np.random.default_rng(0)
    trained = [[estimate(rng.normal(rng.normal(), 1, 200)) for _ in range(5)] for _ in range(400)]
    covered = np.mean([Estimate.over_seeds(seeds).p_value > 0.05 for seeds in trained])
    assert covered == pytest.approx(0.95, abs=0.03)


def test_a_small_gap_between_models_trained_once_is_not_settled():
    first = np.random.default_rng(0).normal(10, 1, 200)
    second = first * np.linspace(1, 1.04, 200)
    assert (estimate(first) - estimate(second)).p_value < 0.001
    assert (estimate(first).trained_once() - estimate(second).trained_once()).p_value > 0.05


def test_holm_matches_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_the_verdict_names_a_winner_only_when_the_gap_is_settled():
    a, b, c = np.random.default_rng(1).normal(size=(3, 200))
    close = {"a": estimate(a - a.mean() + 0.01), "b": estimate(b - b.mean()), "c": estimate(c - 1)}
    assert verdict.sentence(close, "x") == "a and b are too close to call on x. a beats c."
    assert verdict.sentence(close | {"b": estimate(b + 1)}, "x") == "b wins: it beats a and c on x."
