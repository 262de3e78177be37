"""A small neural network that weighs the features: trained by torch, then held as plain arrays."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recsandbox.support.jit import kernel

if TYPE_CHECKING:
    from torch import Tensor

HIDDEN = (32, 16)
LARGEST_BATCH = 2048
MOST_PASSES = 15


class Network(NamedTuple):
    """Three layers, each a matrix of inputs × outputs whose last row is the bias."""

    first: np.ndarray
    second: np.ndarray
    third: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The outputs for each row of features."""
        return forward(self, features)


@kernel
def forward(network: Network, features: np.ndarray) -> np.ndarray:
    """The outputs for each row of features.

    NumPy is twice as fast on a large batch, but BLAS gives half or more of the rows other last bits
    in a batch of another size, and results must not depend on that.
    """
    hidden = layer(layer(features, network.first, 0.0), network.second, 0.0)
    return layer(hidden, network.third, -np.inf)


@kernel
def layer(inputs: np.ndarray, weights: np.ndarray, floor: float) -> np.ndarray:
    """The inputs times the weights, whose last row is the bias, and no less than `floor`."""
    width, whole = weights.shape[1], inputs.shape[1] // 4 * 4
    outputs = np.empty((len(inputs), width), np.float32)
    for row in range(len(inputs)):
        for to in range(width):
            outputs[row, to] = weights[-1, to]
        # Four inputs at a time, since each pass over the outputs must wait for the one before.
        for at in range(0, whole, 4):
            a, b, c, d = (
                inputs[row, at],
                inputs[row, at + 1],
                inputs[row, at + 2],
                inputs[row, at + 3],
            )
            for to in range(width):
                near = a * weights[at, to] + b * weights[at + 1, to]
                outputs[row, to] += near + c * weights[at + 2, to] + d * weights[at + 3, to]
        for at in range(whole, inputs.shape[1]):
            for to in range(width):
                outputs[row, to] += inputs[row, at] * weights[at, to]
        for to in range(width):
            outputs[row, to] = max(outputs[row, to], np.float32(floor))
    return outputs


def train(
    features: np.ndarray,
    loss: "Callable[[Tensor, Tensor], Tensor]",
    start: np.ndarray,
    steps: int,
    decay: float,
    seed: int,
) -> Network:
    """Minimise `loss(outputs, rows)`, beginning with outputs near `start`."""
    import torch
    from torch import nn
    from torch.optim.lr_scheduler import LambdaLR

    from recsandbox.support.torch_utils import repeatable

    mean, spread = features.mean(axis=0), features.std(axis=0)
    gain = 1 / np.maximum(spread, 0.05)  # a signal that barely varies is noise, not to be blown up
    inputs = torch.from_numpy((features - mean) * gain)
    # A small log would be learned by heart in the full number of steps.
    batch = int(np.clip(len(inputs) / 16, 64, LARGEST_BATCH))
    steps = int(np.clip(MOST_PASSES * len(inputs) / batch, 20, steps))
    with repeatable(seed):
        sizes = (features.shape[1], *HIDDEN, len(start))
        layers = [nn.Linear(sizes[at], sizes[at + 1]) for at in range(3)]
        layers[2].bias.data = torch.tensor(start, dtype=torch.float32)
        model = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
        optimiser = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=decay, fused=True)
        schedule = LambdaLR(optimiser, lambda step: min((step + 1) / 20, 1 - step / steps))
        for _ in range(steps):
            rows = torch.randint(len(inputs), (batch,))
            optimiser.zero_grad()
            loss(model(inputs.index_select(0, rows)), rows).backward()
            optimiser.step()
            schedule.step()
    first, second, third = (
        torch.vstack([each.weight.T, each.bias]).detach().numpy() for each in layers
    )
    first[:-1] *= gain[:, None]  # the standardisation becomes part of the first layer
    first[-1] -= mean @ first[:-1]
    return Network(first, second, third)
