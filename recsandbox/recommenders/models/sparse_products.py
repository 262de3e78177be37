"""Sparse products with gradients, for the torch models.

Gathering rows and letting torch differentiate that takes eight times as long, because it copies a
vector for every entry. These read each vector in place.
"""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Pattern(NamedTuple):
    """Where a sparse matrix has entries, in CSR form. A place may have several."""

    starts: Tensor
    columns: Tensor

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, height: int) -> "Pattern":
        """The pattern of entries whose `rows` ascend."""
        edges = torch.arange(height + 1, dtype=rows.dtype, device=rows.device)
        return cls(torch.searchsorted(rows, edges, out_int32=True), columns.int())

    def times(self, values: Tensor, dense: Tensor) -> Tensor:
        """The matrix with these `values` times a dense one, with no gradient."""
        return functional.embedding_bag(
            self.columns, dense.detach(), self.starts, mode="sum", per_sample_weights=values,
            include_last_offset=True,
        )  # fmt: skip

    def transposed_times(self, values: Tensor, dense: Tensor, width: int) -> Tensor:
        """As `times`, for the transpose of a matrix with `width` columns."""
        columns, order = self.columns.sort(stable=True)
        rows = torch.repeat_interleave(self.starts.diff(), output_size=len(order))
        transpose = Pattern.of(columns, rows.index_select(0, order), width)
        return transpose.times(values.index_select(0, order), dense)


class Product(torch.autograd.Function):
    """`apply(pattern, values, dense)` is a sparse matrix times a dense one, which has a gradient."""

    @staticmethod
    def forward(context: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        """The product."""
        context.given = pattern, values, len(dense)
        return pattern.times(values, dense)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        """The gradient of the dense matrix."""
        pattern, values, width = context.given
        return None, None, pattern.transposed_times(values, gradients[0].contiguous(), width)


class Dots(torch.autograd.Function):
    """`apply(pattern, vectors)` is, for each entry, the dot product of its row's vector and its column's."""

    @staticmethod
    def forward(context: Any, pattern: Pattern, vectors: Tensor) -> Tensor:
        """The dot products."""
        context.given, size = (pattern, vectors.detach()), len(vectors)
        with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors beta
            zeros = vectors.new_zeros(len(pattern.columns))
            places = torch.sparse_csr_tensor(*pattern, zeros, (size, size), check_invariants=False)
            return torch.sparse.sampled_addmm(places, vectors, vectors.T).values()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        """The gradient of the vectors."""
        (pattern, vectors), pulls = context.given, gradients[0].contiguous()
        by_row = pattern.times(pulls, vectors)
        return None, by_row.add_(pattern.transposed_times(pulls, vectors, len(vectors)))


class Smooth(torch.autograd.Function):
    """`apply(pattern, values, vectors, layers)` is the mean of the vectors and their products with a
    symmetric matrix's first powers. That is its own backward pass."""

    @staticmethod
    def forward(
        context: Any, pattern: Pattern, values: Tensor, vectors: Tensor, layers: int
    ) -> Tensor:
        """The mean."""
        context.given, total = (pattern, values, layers), vectors
        for _ in range(layers):
            total = pattern.times(values, total).add_(vectors)
        return total.div_(layers + 1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, Tensor, None]:
        """The gradient of the vectors."""
        pattern, values, layers = context.given
        return None, None, Smooth.apply(pattern, values, gradients[0], layers), None
