"""Weighted sums over the neighbours in a domain's graph of users and items."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recbole_cdr_plugin.joint.domains import Nodes


class NeighbourSum:
    """Takes the vectors of the nodes' neighbours, and gives each node their weighted sum.

    An edge weighs degree ** -own_power * (the neighbour's degree) ** -their_power.
    """

    def __init__(self, nodes: Nodes, own_power: float, their_power: float) -> None:
        edges, device = nodes.neighbours, nodes.degrees.device
        own, theirs = edges.counts[edges.users], edges.item_counts[edges.items]
        weights = 1 / (own**own_power * theirs**their_power)
        edges = replace(edges, values=weights.astype(np.float32))
        self.there, self.back = (
            [torch.tensor(array, device=device) for array in (m.items.astype(np.int64), m.starts, m.values)]
            for m in (edges, edges.transposed)
        )

    def __call__(self, vectors: Tensor) -> Tensor:
        return _Product.apply(vectors, self)


class _Product(torch.autograd.Function):
    """The gradient is a product with the transposed matrix, which torch would sort out again in each step."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, matrix: NeighbourSum) -> Tensor:
        context.matrix = matrix
        return _times(vectors, *matrix.there)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _times(gradient, *context.matrix.back), None


def _times(vectors: Tensor, columns: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    table = vectors.detach().contiguous()
    return functional.embedding_bag(
        columns, table, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
