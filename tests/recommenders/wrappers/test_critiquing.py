import numpy as np

import recsandbox
from recsandbox.data.critique import Critique, contrast
from recsandbox.recommenders.spec import RecommenderSpec
from tests.worlds import GENRES


def test_a_critique_points_from_the_list_to_the_wish_and_is_obeyed(split):
    old_comedies, new_dramas = np.array([[0, 4, 8]]), np.array([[41, 45]])
    (critique,) = contrast(split.train.catalogue, new_dramas, old_comedies)
    assert critique.sentence == "I would like more Drama, less Comedy, something newer."
    model = RecommenderSpec.parse({"use": "popular", "listen": 3}).fit(split.train, 0).model
    (answer,) = model.respond([recsandbox.Talk(1, critiques=(Critique(more="Horror"),))], 5)
    assert {item % 4 for item in answer.items} == {GENRES.index("Horror")}
