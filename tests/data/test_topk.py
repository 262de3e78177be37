import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from recsandbox.data import topk


@given(
    st.integers(0, 999),
    st.integers(1, 60) | st.integers(61, 4000),
    st.integers(1, 3000),
    st.sampled_from([1, 3, 10**6]),
)
def test_top_k_agrees_with_a_full_sort(seed, k, columns, distinct):
    rng = np.random.default_rng(seed)
    scores = rng.integers(distinct, size=(4, columns)).astype(np.float32)
    scores[rng.random(scores.shape) < rng.random()] = -np.inf
    scores[0, rng.integers(columns, size=2)] = np.inf, 3e38
    seen, also = rng.random(scores.shape) < 0.2, rng.integers(-1, columns, (4, 3), dtype=np.int32)
    best = topk.top_k(scores, k, sparse.csr_matrix(seen), np.arange(4), also)
    for row in range(4):
        allowed = ~seen[row] & (scores[row] > -np.inf) & ~np.isin(np.arange(columns), also[row])
        order = [c for c in np.argsort(-scores[row], kind="stable") if allowed[c]]
        assert best[row].tolist() == [*order, *[-1] * k][:k]
