"""The platform's side of a feedback loop: logging what agents did, and retraining on it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.wrappers.base import PolicyWrapper


class Retrained(PolicyWrapper):
    """A policy that `refit` makes again before each round, from `log` and the feedback that `keep` selects."""

    def __init__(
        self, refit: Callable[[Log], Policy], log: Log, keep: Callable[[pd.DataFrame], np.ndarray]
    ) -> None:
        super().__init__(refit(log))
        self.capabilities = self.capabilities._replace(learns=True, shares_learning=True)
        self.refit, self.keep, self.grown = refit, keep, log
        self.feedback: list[pd.DataFrame] = []

    def observe(self, feedback: pd.DataFrame) -> None:
        """Log the feedback, and pass it on if the inner policy learns by itself too."""
        self.feedback.append(feedback)
        if self.inner.capabilities.learns:
            self.inner.observe(feedback)

    def start_round(self, number: int) -> None:
        """Retrain on the last round's feedback."""
        if self.feedback:
            feedback, self.feedback = pd.concat(self.feedback, ignore_index=True), []
            kept = feedback[self.keep(feedback)]
            users = self.log.user_ids.get_indexer(kept["user_id"])
            items = self.log.item_ids.get_indexer(kept["item_id"])
            self.grown = self.grown.concat_latest(users, items, kept["rating"].to_numpy())
            self.inner = self.refit(self.grown)
        super().start_round(number)
