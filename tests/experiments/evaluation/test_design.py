import numpy as np
import pytest
from hypothesis import given, strategies

from recsandbox.experiments.evaluation.design import (
    Design,
    standard_errors_needed,
    systematic_sample,
)


def design(seed, pairs=2000):
    """Two recommenders that share four fifths of their pairs."""
    rng = np.random.default_rng(seed)
    shares = np.tile(rng.random(pairs), (2, 1))
    shares[0, : pairs // 10] = shares[1, -pairs // 10 :] = 0
    return Design(shares / shares.sum(axis=1, keepdims=True), [(0, 1)], np.full(pairs, 0.25))


@given(strategies.integers(0, 1000), strategies.integers(1, 2500))
def test_a_plan_draws_as_many_as_asked_and_beats_an_even_one(seed, impressions):
    plan, size = design(seed), min(impressions, 2000)
    chances = plan.propensities(impressions)
    assert (chances.sum(), chances.min() > 0, chances.max() <= 1) == (
        pytest.approx(size),
        True,
        True,
    )
    assert len(systematic_sample(chances, np.random.default_rng(seed))) == size
    assert plan.errors(chances) <= plan.errors(np.full(2000, size / 2000)) * 1.000001


def test_the_number_needed_settles_the_gap_four_times_in_five():
    plan, rng = design(0, 20_000), np.random.default_rng(0)
    gaps = plan.shares[0] - plan.shares[1]
    rates = 0.5 + 0.1 * np.sign(gaps) * (plan.shares.min(axis=0) == 0)
    chances, settled = (
        plan.propensities(plan.needed(np.array([gaps @ rates]) / standard_errors_needed(1))),
        [],
    )
    for _ in range(300):
        drawn = systematic_sample(chances, rng)
        found = (gaps / chances)[drawn] @ ((rng.random(len(drawn)) < rates[drawn]) - 0.5)
        settled.append(found > 1.96 * plan.errors(chances)[0])
    assert np.mean(settled) == pytest.approx(0.8, abs=0.07)
    assert plan.needed(np.array([1e-4])) is None
