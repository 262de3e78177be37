"""The fitted taste model: a watch probability and a rating distribution for any user and item."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsandbox.agents.taste import features
from recsandbox.agents.taste.features import Features
from recsandbox.agents.taste.network import Network
from recsandbox.data.log import Log
from recsandbox.data.scale import Scale
from recsandbox.data.split import Knowledge
from recsandbox.support.errors import DataError
from recsandbox.support.jit import kernel
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest, unpacked

FEWEST_ROWS = 50


@dataclass(eq=False)
class TasteModel:
    """Predicts watching and rating: two small networks over the features of a user and an item."""

    features: Features
    watch: Network
    rate: Network
    aligned_above: np.ndarray
    """For each user, the log-odds above which an item is their kind of thing."""
    popularity_weight: float
    """The share of choices that follow popularity alone."""
    activity_rate: np.ndarray
    popularity: np.ndarray
    """A user's rate times an item's popularity is the chance from popularity alone."""

    @classmethod
    def fit(cls, knowledge: Knowledge, seed: int) -> Self:
        """The model for what agents know, from the cache if it is there."""
        log, scale = knowledge.log, knowledge.scale
        if log.activity[log.activity > 1].sum() < FEWEST_ROWS:
            raise DataError(
                f"The log is too small for agents to learn from: it needs at least {FEWEST_ROWS} "
                "known rows from users with several each. Bring more data."
            )

        def learn() -> Arrays:
            from recsandbox.agents.taste import training  # torch is slow to import

            return training.fit(knowledge, seed)

        inputs = log.digest, scale and scale.levels.tolist(), knowledge.by_time
        key = digest(
            inputs, knowledge.known_share, seed, code_digest("agents/taste", "data", "support")
        )
        arrays = cached_arrays(key, learn)
        popularity = log.popularity + 0.5
        unseen = log.activity * (1 - knowledge.known_share) / knowledge.known_share
        return cls(
            unpacked("features", Features, arrays),
            unpacked("watch", Network, arrays),
            unpacked("rate", Network, arrays),
            arrays["aligned_above"],
            float(arrays["popularity_weight"]),
            unseen / np.maximum(popularity.sum() - log.matrix @ popularity, 1),
            popularity,
        )

    def calibrated(self, sample: Log, scale: Scale) -> Self:
        """A copy whose ratings are corrected by a `sample` of randomly assigned items."""
        from recsandbox.agents.taste import debiasing

        _, logits = self.predict(sample.user, sample.item[:, None])
        return replace(
            self, rate=debiasing.corrected(self.rate, logits, scale.level_of(sample.rating))
        )

    def predict(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of watching, and a logit for each rating, for each user's row of items."""
        found = features.read(self.features, users, items)
        odds = self.watch(found)
        if self.popularity_weight:
            mix_with_popularity(
                odds, users, items, self.activity_rate, self.popularity, self.popularity_weight
            )
        return odds, self.rate(found)


@kernel
def mix_with_popularity(
    odds: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    activity_rate: np.ndarray,
    popularity: np.ndarray,
    popularity_weight: float,
) -> None:
    """Mix the chances behind `odds` with those from popularity alone, in place."""
    for at, user in enumerate(users):
        for slot in range(items.shape[1]):
            pair, plain = (
                at * items.shape[1] + slot,
                activity_rate[user] * popularity[items[at, slot]],
            )
            chance = np.float32(
                (1 - popularity_weight) / (1 + np.exp(-odds[pair, 0]))
                + popularity_weight * min(plain, 0.9)
            )
            odds[pair, 0] = np.log(chance / (np.float32(1) - chance))
