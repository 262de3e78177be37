"""The fitted taste model: a watch probability and a rating distribution for any user and item."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsandbox.agents.taste.network import Network
from recsandbox.agents.taste.pairs import PairFeatures
from recsandbox.data.log import Log
from recsandbox.data.scale import Scale
from recsandbox.data.split import Knowledge
from recsandbox.memory.records import Recent
from recsandbox.support.errors import DataError
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest, unpacked
from recsandbox.support.threads import one_blas_thread

FEWEST_ROWS = 50


@dataclass(eq=False)
class TasteModel:
    """Predicts watching and rating: two small networks over the features of a user and an item."""

    features: PairFeatures
    watch: Network
    rate: Network
    aligned_above: np.ndarray
    """For each user, the log-odds above which an item is their kind of thing."""
    latest: np.ndarray
    """Each user's last real watches."""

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

            with one_blas_thread():  # more gain little, and spin beside any other work
                return training.fit(knowledge, seed)

        inputs = log.digest, scale and scale.levels.tolist(), knowledge.by_time, knowledge.method
        arrivals = knowledge.calendar.arrival_times
        key = digest(
            inputs,
            arrivals,
            knowledge.known_share,
            seed,
            code_digest("agents/taste", "data", "support"),
        )
        arrays = cached_arrays(key, learn)
        return cls(
            unpacked("features", PairFeatures, arrays),
            unpacked("watch", Network, arrays),
            unpacked("rate", Network, arrays),
            arrays["aligned_above"],
            knowledge.latest,
        )

    def calibrated(self, sample: Log, scale: Scale) -> Self:
        """A copy whose ratings are corrected by a `sample` of randomly assigned items."""
        from recsandbox.agents.taste import debiasing

        _, logits = self.predict(sample.user, sample.item[:, None])
        return replace(
            self, rate=debiasing.corrected(self.rate, logits, scale.level_of(sample.rating))
        )

    def predict(
        self, users: np.ndarray, items: np.ndarray, recent: Recent | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of watching, and a logit for each rating, for each user's row of items.

        `recent` is what each has just done. By default it is their last real watches.
        """
        found = self.features.read(users, items, recent or Recent.of(self.latest[users]))
        return self.watch(found), self.rate(found)

    @property
    def moves(self) -> bool:
        """Whether recent watches change its chances."""
        return self.features.drift is not None
