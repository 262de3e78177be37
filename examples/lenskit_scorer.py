"""Any LensKit scorer as a plug-in. Install lenskit beside recsandbox, then run lenskit.yaml."""

import numpy as np
from lenskit.als import ImplicitMFScorer
from lenskit.data import ItemList, from_interactions_df
from lenskit.training import TrainingOptions


class LensKitScorer:
    def __init__(self, seed=0, **config):
        self.scorer, self.seed = ImplicitMFScorer(**config), seed

    def fit(self, log):
        data = from_interactions_df(log.interactions[["user_id", "item_id"]])
        self.scorer.train(data, TrainingOptions(rng=self.seed))
        self.items = ItemList(item_ids=log.item_ids.to_numpy(), vocabulary=data.items)

    def score(self, user_ids):
        scores = [self.scorer(user, self.items).scores() for user in user_ids]
        return np.nan_to_num(scores, nan=-np.inf)  # LensKit gives NaN where it has no score
