import numpy as np
import pytest

from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec


@pytest.mark.parametrize("k", [4, 20, 130, 200])
@pytest.mark.parametrize("weight", [0.3, 1])
def test_each_pick_is_the_best_trade_of_rank_and_overlap_among_the_next_hundred(split, k, weight):
    log, request = split.train, Request.outside_sessions(np.arange(5), k, split.train)
    policy = RecommenderSpec.parse({"use": "als", "diversify": weight}).fit(log, 0)
    pools = policy.inner.serve(request._replace(k=max(k, 100))).items
    for pool, picks in zip(pools, policy.serve(request).items, strict=True):
        left, genres, picked = np.flatnonzero(pool >= 0).tolist(), log.catalogue.genres[pool], []
        while left and len(picked) < k:
            ranks = np.array(left[:100])
            overlap = genres[ranks] @ genres[picked].sum(axis=0) / max(len(picked), 1)
            merit = -(1 - weight) * ranks / 99 - 4 * weight * overlap.astype(float)
            best = ranks[merit > merit.max() - 1e-6].tolist()
            picked.append(pool.tolist().index(picks[len(picked)]))
            assert picked[-1] in best
            left.remove(picked[-1])
        assert (picks[len(picked) :] == -1).all()
