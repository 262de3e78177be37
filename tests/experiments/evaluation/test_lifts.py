import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.decomposition import shapley_parts
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.lifts import lifts


def mean(values):
    return Estimate.of(values, np.arange(len(values)), len(values))


def test_the_interval_covers_the_true_lift_and_agrees_with_the_pairs_test():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        rates = rng.gamma(1, 0.5, 200)
        scores = {"base": mean(rng.poisson(rates)), "new": mean(rng.poisson(1.3 * rates))}
        comparison = Comparison("n_like", scores)
        low, high = lifts(comparison, "base")["new"].interval
        covered.append(low < 0.3 < high)
        assert (low > 0 or high < 0) == comparison.pairs[0].settled
    assert 0.93 < np.mean(covered) < 0.97


def test_a_baseline_that_may_score_nothing_gives_no_interval():
    scores = {"base": mean(np.arange(100) == 0), "new": mean(np.arange(100) % 2)}
    assert np.isnan(lifts(Comparison("n_like", scores), "base")["new"].interval).all()


@given(st.integers(0, 10**6))
def test_a_mean_among_some_users_is_their_own_mean(seed):
    rng = np.random.default_rng(seed)
    users, values, rows = rng.integers(50, size=300), rng.normal(size=300), np.arange(10, 45)
    own = np.isin(users, rows)
    part, alone = (
        Estimate.of(values, users, 50).among(rows),
        Estimate.of(values[own], users[own], 50),
    )
    assert part.row() == pytest.approx(alone.row())


@given(st.lists(st.tuples(st.floats(0.1, 9), st.floats(0.1, 9)), min_size=2, max_size=4))
def test_the_parts_of_a_difference_add_up_and_an_unchanged_factor_has_none(factors):
    ours, theirs = (
        {str(at): mean([each[side]] * 2) for at, each in enumerate([*factors, (2, 2)])}
        for side in (0, 1)
    )
    parts = [part.value for part in shapley_parts(ours, theirs).values()]
    assert sum(parts) == pytest.approx(-2 * np.diff(np.prod(factors, axis=0))[0], abs=1e-9)
    assert parts[-1] == 0


def test_a_group_of_zeros_is_exactly_zero():
    part = mean(np.r_[np.zeros(50), np.linspace(0.1, 7, 93)]).among(np.arange(50))
    assert (part.value, part.half_width) == (0, 0)
