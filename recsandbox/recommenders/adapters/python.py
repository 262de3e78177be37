"""Things that are not recommenders as they stand: a plain function, and any `implicit` model."""

import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from recsandbox.data.log import Log
from recsandbox.support.threads import one_blas_thread


def is_recommend_function(target: Any) -> bool:
    """Whether a function is itself a `recommend`, and not one that makes a model."""
    parameters = list(inspect.signature(target).parameters.values())
    required = [p for p in parameters if p.default is p.empty and p.kind is not p.KEYWORD_ONLY]
    return len(required) >= 3 or "exclude" in [parameter.name for parameter in parameters]


def from_function(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """A model whose `recommend` is this function, with `arguments` filled in."""
    return SimpleNamespace(recommend=partial(function, **arguments))


def adapted(model: Any) -> Any:
    """The model itself, or an `Implicit` around it if it is one of that library's."""
    implicit = sys.modules.get("implicit.recommender_base")
    return Implicit(model) if implicit and isinstance(model, implicit.RecommenderBase) else model


class Implicit:
    """Gives a model from `implicit` our interface."""

    may_run_out = True

    def __init__(self, model: Any) -> None:
        self.model = model
        if hasattr(model, "learning_rate") and getattr(model, "num_threads", None) == 0:
            model.num_threads = 1  # its threads' gradient steps race, so no seed would repeat them

    def fit(self, log: Log) -> None:
        """Train it on the log's matrix, from scratch."""
        self.log = log
        # Its neighbourhood models take only doubles, and its factor models convert for themselves.
        self.matrix = log.matrix.astype(float)
        if getattr(self.model, "user_factors", None) is not None:
            self.model.user_factors = self.model.item_factors = (
                None  # or it would train on from them
            )
        with one_blas_thread(), warnings.catch_warnings(action="ignore"):
            self.model.fit(self.matrix, show_progress=False)

    def recommend_many(
        self, user_ids: Sequence[Any], k: int, excludes: Sequence[set[Any]]
    ) -> list[list[Any]]:
        """Its best `k` ids for each user, without the excluded ones."""
        ids, pages = self.log.item_ids.to_numpy(), []
        for user, exclude in zip(self.log.user_ids.get_indexer(user_ids), excludes, strict=True):
            depth = min(k + len(exclude), len(ids))
            rows, _ = self.model.recommend(
                user, self.matrix[user], N=depth, filter_already_liked_items=False
            )
            items = dict.fromkeys(ids[rows[np.asarray(rows) >= 0]].tolist())
            pages.append([item for item in items if item not in exclude][:k])
        return pages
