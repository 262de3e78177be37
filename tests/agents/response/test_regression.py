import numpy as np
import pytest
from scipy import special

from recsandbox.agents.response.regression import Inputs, logistic, offsets


def test_weights_are_recovered_and_their_intervals_cover_them():
    truth, covered = np.array([-1, 0.8, -0.5, 0.3]), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        inputs = rng.normal(1, 1, (2000, 3))
        outcome = rng.random(2000) < special.expit(truth[0] + inputs @ truth[1:])
        weights, covariance = logistic([Inputs(inputs)], outcome * 1.0)
        covered += list(abs(weights - truth) < 1.96 * np.sqrt(np.diag(covariance)))
    assert 0.9 < np.mean(covered) < 0.99


def test_a_group_of_noise_is_shrunk_and_a_group_of_signal_is_not():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 3000, 40))
    outcome = rng.random(3000) < special.expit(0.3 * signal.sum(axis=1))
    weights = logistic([Inputs(signal), Inputs(noise)], outcome * 1.0).weights
    assert weights[1:41].mean() == pytest.approx(0.3, abs=0.03)
    assert abs(weights[41:]).mean() < 0.03


@pytest.mark.parametrize("spread", [0, 0.7])
def test_offsets_find_how_much_groups_differ(spread):
    rng = np.random.default_rng(0)
    truth, groups = rng.normal(0, spread, 500), rng.integers(500, size=20_000)
    outcome = rng.random(len(groups)) < special.expit(truth[groups])
    found, errors, _ = offsets(groups, 500, outcome - 0.5, np.full(len(groups), 0.25))
    assert found.std() == pytest.approx(0.85 * spread, abs=0.07)
    assert (abs(found - truth) < 1.96 * errors).mean() > 0.9
