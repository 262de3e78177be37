"""The one training loop of the torch models."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from scipy import sparse
from torch.optim.swa_utils import AveragedModel

from recsandbox.data.log import Log
from recsandbox.recommenders.models.base import FactorModel, FactorOptions
from recsandbox.recommenders.models.early_stopping import Holdout
from recsandbox.recommenders.models.sparse_products import Pattern
from recsandbox.support import progress
from recsandbox.support.storage import arrays_file
from recsandbox.support.threads import one_blas_thread
from recsandbox.support.torch_utils import repeatable

MOST_EPOCHS, LARGE_LOG = 300, 50_000
STEPS_A_CHECK = 16
PATIENCE = 3
"""How many checks in a row may bring no gain."""
GAIN = 1.003
AVERAGED_STEPS = 24
"""The model that is kept is a running average of about this many steps, which cancels their noise."""


class TrainingOptions(FactorOptions):
    """The options of every torch model."""

    epochs: PositiveInt | None = None
    """By default, until a slice held out of train stops improving."""
    learning_rate: PositiveFloat = 0.04
    """Adam's step size."""
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    """`cpu`, `cuda` or `cuda:N`."""

    @field_validator("device")
    @classmethod
    def _exists(cls, device: str) -> str:
        if device != "cpu" and int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
            raise ValueError(
                f"torch finds no '{device}'. Install a CUDA build of it, or use 'cpu'."
            )
        return device


class Objective(torch.nn.Module):
    """A model's parameters and its loss."""

    weight_decay = 0.0

    @abstractmethod
    def use(self, log: Log) -> None:
        """Train on this log from now on."""

    @abstractmethod
    def losses(self) -> Iterator[torch.Tensor]:
        """The loss of each batch in one epoch."""

    @abstractmethod
    def factors(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The user vectors and the item vectors."""

    def tensor(self, array: np.ndarray, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """An array as a tensor on the model's device."""
        return torch.tensor(array, dtype=dtype, device=next(self.parameters()).device)

    def sparse(self, matrix: sparse.csr_matrix) -> tuple[Pattern, torch.Tensor]:
        """A sparse matrix's pattern and values, on the model's device."""
        pattern = Pattern(
            *(self.tensor(part, torch.int32) for part in (matrix.indptr, matrix.indices))
        )
        return pattern, self.tensor(matrix.data)


def user_weights(log: Log) -> np.ndarray:
    """A weight for each user's rows, so that the few most active users do not set the model."""
    weights = np.maximum(log.activity, 1) ** -0.7
    return weights / weights[log.user].mean()


class TorchModel(FactorModel):
    """The base class of factor models that Adam trains. Subclasses give the `objective`."""

    @abstractmethod
    def objective(self, log: Log) -> Objective:
        """New parameters and their loss, sized for this log."""

    def trains_slowly(self, log: Log) -> bool:
        """Whether fitting would take a core for longer than starting a process does."""
        is_large = self.options.device == "cpu" and len(log) >= LARGE_LOG
        return is_large and not arrays_file(self._key(self.options.training_rows(log))).exists()

    def learn(self, log: Log) -> tuple[np.ndarray, np.ndarray]:
        """Train for the given epochs, or until the holdout stops improving."""
        with repeatable(self.seed), one_blas_thread():
            trainer = _Trainer(self.objective(log).to(self.options.device), self.options)
            epochs = self.options.epochs
            if epochs is None:
                # A few more epochs then take in the slice that was held out.
                epochs = max(trainer.until_no_gain(Holdout(log)) // 3, 2)
            trainer.use(log)
            for _ in range(epochs):
                trainer.epoch()
            return trainer.factors()


class _Trainer:
    def __init__(self, objective: Objective, options: Any) -> None:
        self.objective, self.epochs = objective, 0
        self.average: Any = AveragedModel(objective, avg_fn=_running_average)
        self.average.n_averaged += 1  # so that the starting weights count as the first
        self.optimiser = torch.optim.AdamW(
            objective.parameters(),
            options.learning_rate,
            weight_decay=objective.weight_decay,
            fused=True,
        )

    def use(self, log: Log) -> None:
        self.objective.use(log)
        self.average.module.use(log)

    def epoch(self) -> None:
        for loss in self.objective.losses():
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            self.average.update_parameters(self.objective)
        self.epochs += 1
        progress.report(self.epochs, unit="epochs")

    def until_no_gain(self, holdout: Holdout) -> int:
        """Train, go back to the best point, and return how many epochs led there."""
        self.use(holdout.rest)
        best, best_epoch, kept, stale = -1.0, 0, self.average.module.state_dict(), 0
        while stale < PATIENCE and self.epochs < MOST_EPOCHS:
            next_check = self.average.n_averaged + STEPS_A_CHECK
            while self.average.n_averaged < next_check:
                self.epoch()
            score = holdout.score(*self.factors())
            stale = 0 if score > best * GAIN else stale + 1
            if score > best:
                best, best_epoch, kept = (
                    score,
                    self.epochs,
                    deepcopy(self.average.module.state_dict()),
                )
        self.objective.load_state_dict(kept)
        self.average.module.load_state_dict(kept)
        return best_epoch

    @torch.no_grad()
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        users, items = (vectors.cpu().numpy().copy() for vectors in self.average.module.factors())
        return users, items


def _running_average(average: torch.Tensor, weight: torch.Tensor, steps: Any) -> torch.Tensor:
    return average.lerp_(weight, 1 / min(AVERAGED_STEPS, 1 + int(steps) / 8))
