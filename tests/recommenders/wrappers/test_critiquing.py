import numpy as np

import recsandbox
from recsandbox.data.critique import Critique, contrast
from recsandbox.recommenders.models.critique_reranker import CritiqueReranker
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec
from tests.worlds import GENRES


def test_a_critique_points_from_the_list_to_the_wish_and_is_obeyed(split):
    old_comedies, new_dramas = np.array([[0, 4, 8]]), np.array([[41, 45]])
    (critique,) = contrast(split.train.catalogue, new_dramas, old_comedies)
    assert critique.sentence == "I would like more Drama, less Comedy, something newer."
    policy = RecommenderSpec.parse({"use": "popular", "listen": 3}).fit(split.train, 0)
    request = Request.outside_sessions(np.array([1, 1]), 5, split.train)._replace(
        agents=np.arange(2)
    )
    before = policy.serve(request).items
    policy.add_critiques(np.array([1]), [Critique(more="Horror")])
    silent, heard = policy.serve(request).items
    assert silent.tolist() == before[0].tolist()
    assert set(split.train.item_ids[heard] % 4) == {GENRES.index("Horror")}
    talk = recsandbox.Talk(split.train.user_ids[1], critiques=(Critique(more="Horror"),))
    (answer,) = CritiqueReranker(policy.inner, 3).respond([talk], 5)
    assert answer.items == split.train.item_ids[heard].tolist()
