"""What every learned built-in becomes once trained: a vector for each user and each item."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from recsandbox.data.log import Log
from recsandbox.support.plugins import is_ours
from recsandbox.support.settings import Settings
from recsandbox.support.storage import Arrays, cached_arrays, code_digest, digest


class ModelOptions(Settings):
    """The options of every built-in that learns from the log."""

    liked_only: bool = False
    """Train on liked rows alone. By default a low rating counts as a choice too."""

    def training_rows(self, log: Log) -> Log:
        """The rows of a log that the model is to learn from."""
        return log.liked() if self.liked_only else log


class FactorOptions(ModelOptions):
    """The options of every factor model."""

    dim: Annotated[int, Field(ge=1, le=1024)] = 64
    """The length of each vector."""
    recency: Annotated[float, Field(ge=0, le=20)] = 5
    """Under a split by time, how strongly a user's later rows are favoured. 0 weighs all alike."""


class FactorModel(ABC):
    """The base class of models that score by a dot product. Subclasses implement `learn`."""

    Options: ClassVar[type[Settings]]

    def __init__(self, seed: int = 0, **options: Any) -> None:
        self.seed = seed
        self.options: Any = self.Options.parse(options)

    @abstractmethod
    def learn(self, log: Log) -> tuple[np.ndarray, np.ndarray]:
        """User vectors and item vectors, whose dot product is the score."""

    def fit(self, log: Log) -> None:
        """Learn the vectors, or take them from the cache."""
        log = self.options.training_rows(log)

        def learned() -> Arrays:
            users, items = self.learn(log)
            return {"users": users, "items": items}

        ours = is_ours(type(self))  # a user's subclass may be edited
        factors = cached_arrays(self._key(log), learned) if ours else learned()
        self.user_ids = log.user_ids
        self.users = on_grid(factors["users"], axis=1)
        self.items = on_grid(factors["items"], axis=None).T.copy()

    def _key(self, log: Log) -> str:
        settings = type(self).__qualname__, self.options.model_dump(), self.seed
        return digest(settings, log.digest, code_digest("recommenders", "data", "support"))

    def score(self, user_ids: Sequence[Any]) -> np.ndarray:
        """Users × items: the dot products."""
        return self.users[self.user_ids.get_indexer(user_ids)] @ self.items


def on_grid(vectors: np.ndarray, axis: int | None) -> np.ndarray:
    """Round to 1/4096 of the longest vector, or of each vector if `axis` is 1.

    Every partial sum of a dot product then fits float32's 24 bits exactly, so scores do not depend
    on the order in which BLAS adds them up, which changes with the batch size and the processor.
    """
    longest = np.linalg.norm(vectors, axis=1, keepdims=True).max(axis=axis, keepdims=True)
    step = 2.0 ** np.ceil(np.log2(np.maximum(longest, 1e-9) / 4064))
    return (np.round(vectors / step) * step).astype(np.float32)
