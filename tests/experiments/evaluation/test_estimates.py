import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recsandbox.experiments.evaluation.estimates import Estimate, corrected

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
    assert estimate(values.repeat(50), USERS.repeat(50)).half_width == pytest.approx(
        estimate(values).half_width
    )


def test_intervals_cover_the_luck_of_training():
    rng = np.random.default_rng(0)
    trained = [[estimate(rng.normal(rng.normal(), 1, 200)) for _ in range(5)] for _ in range(400)]
    covered = np.mean([Estimate.over_seeds(seeds).p_value > 0.05 for seeds in trained])
    assert covered == pytest.approx(0.95, abs=0.03)


def test_holm_matches_a_worked_example():
    noise = stats.zscore(np.random.default_rng(0).normal(size=200), ddof=1) * np.sqrt(200)
    gaps = {p: estimate(noise + stats.t.isf(p / 2, 199)) for p in (0.01, 0.04, 0.03, 0.005)}
    assert [gap.p_value for gap in corrected(gaps).values()] == pytest.approx(
        [0.03, 0.06, 0.06, 0.02]
    )


@given(st.lists(st.floats(-0.4, 0.4), min_size=1, max_size=12), st.integers(1, 3))
def test_an_interval_always_agrees_with_its_p_value(shifts, seeds):
    rng = np.random.default_rng(0)
    gaps = [
        Estimate.over_seeds([estimate(rng.normal(shift, 1, 200)) for _ in range(seeds)])
        for shift in shifts
    ]
    for plain, gap in zip(gaps, corrected(dict(enumerate(gaps))).values(), strict=True):
        assert (gap.p_value < 0.05) == (gap.low > 0 or gap.high < 0)
        assert gap.half_width >= plain.half_width - 1e-12


def test_a_ratio_has_the_interval_that_resampling_gives():
    below, extra = np.random.default_rng(0).poisson(3, (2, 200))
    ratio = estimate(below + extra) / estimate(below)
    resampled = stats.bootstrap(
        (below + extra, below), lambda a, b: a.mean() / b.mean(), paired=True, rng=0
    )
    assert (ratio.low, ratio.high) == pytest.approx(tuple(resampled.confidence_interval), abs=0.02)


def test_three_users_who_happen_to_agree_settle_nothing():
    assert estimate(np.ones(3), USERS[:3]).p_value == 1
