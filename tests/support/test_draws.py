import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recsandbox.support import draws


@given(st.lists(st.integers(0, 2**40), min_size=1), st.integers(0, 100))
def test_a_draw_depends_on_its_keys_alone(parts, seed):
    key, parts = draws.stream(seed, "test"), np.array(parts)
    together = draws.uniform(key, parts)
    assert together.tolist() == [
        draws.uniform(key, parts[at : at + 1])[0] for at in range(len(parts))
    ]


def test_draws_for_neighbouring_keys_are_uniform_and_unrelated():
    grid = draws.uniform(draws.mix(1, np.arange(2000))[:, None], np.arange(50)[None])
    assert stats.kstest(grid.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(grid.T) - np.eye(50)).max() < 0.1
