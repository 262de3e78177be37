from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from recsandbox.experiments.audit import two_sample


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
