"""BPR matrix factorisation, and LightGCN, which is the same with vectors smoothed over the graph."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from scipy import sparse
from torch.nn import functional

from recsandbox.data import linalg
from recsandbox.data.log import Log
from recsandbox.recommenders.models.sparse_products import Dots, Pattern, Smooth
from recsandbox.recommenders.models.trainer import (
    Objective,
    TorchModel,
    TrainingOptions,
    user_weights,
)

REFERENCE_ROWS = 20
"""Regularisation is as given where users and items have this many rows each, and less with more."""


class MF(TorchModel):
    """The `mf` recommender: matrix factorisation with the BPR loss."""

    class Options(TrainingOptions):
        regularisation: PositiveFloat = 0.04
        """The penalty on long vectors. It is eased as the log gets denser."""

    def objective(self, log: Log) -> Objective:
        """BPR on the plain vectors."""
        return _Ranking(log, self.options, layers=0)


class LightGCN(TorchModel):
    """The `lightgcn` recommender."""

    class Options(TrainingOptions):
        regularisation: PositiveFloat = 0.005
        """The penalty on long vectors. It is eased as the log gets denser."""
        layers: Annotated[int, Field(ge=1, le=10)] = 2
        """How many steps across the graph each vector is smoothed."""

    def objective(self, log: Log) -> Objective:
        """BPR on vectors that are smoothed over the graph."""
        return _Ranking(log, self.options, self.options.layers)


class _Ranking(Objective):
    """A chosen item should score above a random one."""

    def __init__(self, log: Log, options: Any, layers: int) -> None:
        super().__init__()
        self.layers, (self.users, self.items) = layers, log.shape
        self.recency = options.recency
        start = torch.randn(self.users + self.items, options.dim) * (0.1 if layers else 0.01)
        self.vectors = torch.nn.Parameter(start)
        rows_each = len(log) / (self.users + np.count_nonzero(log.popularity))
        self.regularisation = options.regularisation * min(REFERENCE_ROWS / rows_each, 1)

    def use(self, log: Log) -> None:
        weights = user_weights(log)[log.user] * log.recency_weights(self.recency)
        self.weights = self.tensor(weights)
        self.user = self.tensor(log.user, torch.int32)
        self.item = self.tensor(log.item + self.users, torch.int32)
        # A vector's penalty grows with its use, but more slowly, so that evidence wins in the end.
        as_negative = len(log) / self.items
        uses = np.r_[
            np.bincount(log.user, weights, self.users),
            np.bincount(log.item, weights, self.items) + as_negative,
        ]
        self.penalty = self.tensor(1.5 * self.regularisation * uses**0.5 / (uses**0.5).sum())
        # Each step touches every vector, so steps are few, and grow slowly with the log.
        self.batches = max(4, round((len(log) / 5000) ** 0.5))
        if self.layers:
            half = linalg.degree_scaled(log.matrix, 0.5, 0.5)
            graph = sparse.bmat([[None, half], [half.T, None]], format="csr")
            self.graph = self.sparse(graph)

    def smoothed(self) -> torch.Tensor:
        return Smooth.apply(*self.graph, self.vectors, self.layers) if self.layers else self.vectors

    def losses(self) -> Iterator[torch.Tensor]:
        # Drawn on the CPU, so that a seed gives the same batches on any device.
        for rows in torch.randperm(len(self.weights), dtype=torch.int32).chunk(self.batches):
            others = torch.randint(self.users, len(self.vectors), rows.shape, dtype=torch.int32)
            rows, order = rows.to(self.vectors.device).sort()  # and so by user
            users, chosen, weights = (
                each.index_select(0, rows) for each in (self.user, self.item, self.weights)
            )
            items = torch.stack([others.to(rows.device).index_select(0, order), chosen], dim=1)
            starts, columns = Pattern.of(users, items.ravel(), len(self.vectors))
            scores = Dots.apply(Pattern(2 * starts, columns), self.smoothed())
            errors = functional.softplus(scores[::2] - scores[1::2])
            yield (errors * weights).mean() + self.vectors.square().sum(dim=1) @ self.penalty

    def factors(self) -> tuple[torch.Tensor, torch.Tensor]:
        vectors = self.smoothed().detach()
        return vectors[: self.users], vectors[self.users :]
