"""MultVAE, in its form with no hidden layer, which scores as a dot product."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch.nn import functional

from recsandbox.data import linalg
from recsandbox.data.log import Log
from recsandbox.recommenders.models.sparse_products import Pattern, Product
from recsandbox.recommenders.models.trainer import (
    Objective,
    TorchModel,
    TrainingOptions,
    user_weights,
)

USERS_A_BATCH = 250


class MultVAE(TorchModel):
    """The `multvae` recommender: a variational autoencoder with a multinomial likelihood."""

    class Options(TrainingOptions):
        learning_rate: PositiveFloat = 0.01
        """Adam's step size."""
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
        """The share of a history that is hidden from the encoder."""
        beta: NonNegativeFloat = 1.0
        """The weight of the KL term for a user of average activity."""

    def objective(self, log: Log) -> Objective:
        """The autoencoder and its loss."""
        return _Autoencoder(log, self.options)


class _Autoencoder(Objective):
    weight_decay = 0.3

    def __init__(self, log: Log, options: Any) -> None:
        super().__init__()
        self.dropout, self.beta, self.recency = options.dropout, options.beta, options.recency
        self.encoder = torch.nn.Parameter(torch.randn(log.shape[1], 2 * options.dim) * 0.01)
        self.encoder_bias = torch.nn.Parameter(torch.zeros(2 * options.dim))
        self.decoder = torch.nn.Linear(options.dim, log.shape[1])
        self.decoder.bias.data = torch.tensor(np.log(log.popularity + 0.5), dtype=torch.float32)

    def use(self, log: Log) -> None:
        self.histories = linalg.degree_scaled(
            log.weighted(log.recency_weights(self.recency)), 0.5, 0
        )
        self.activity = self.tensor(log.activity)
        self.weights = self.tensor(user_weights(log))

    def _encode(self, histories: Pattern, values: torch.Tensor) -> list[torch.Tensor]:
        code = Product.apply(histories, values, self.encoder)
        return list((code + self.encoder_bias).chunk(2, dim=1))

    def losses(self) -> Iterator[torch.Tensor]:
        everyone = len(self.weights)
        for users in torch.randperm(everyone).chunk(max(4, everyone // USERS_A_BATCH)):
            histories, values = self.sparse(self.histories[users.numpy()])
            mean, log_variance = self._encode(histories, functional.dropout(values, self.dropout))
            code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
            divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
            activity, weights = self.activity[users], self.weights[users]
            owner = torch.repeat_interleave(activity.long())
            chances = functional.log_softmax(self.decoder(code), dim=1)
            likelihood = chances.take(owner * chances.shape[1] + histories.columns)
            prior = self.beta * (divergence * activity) @ weights / self.activity.mean()
            yield (prior - likelihood @ (values * (weights * activity.sqrt())[owner])) / len(users)

    def factors(self) -> tuple[torch.Tensor, torch.Tensor]:
        mean, _ = self._encode(*self.sparse(self.histories))
        items = torch.hstack([self.decoder.weight, self.decoder.bias[:, None]])
        return functional.pad(mean, (0, 1), value=1), items
