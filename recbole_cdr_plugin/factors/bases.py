"""The MF, GMF, DNN and FM bases, each as a user side and an item side.

A side gives every id an embedding, and each base scores a pair as the product of the two embeddings'
factors plus their biases. So solvers and bridges are written once, for embeddings. To ALS a side is a
prior over them, and `assign` turns a solution into weights.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.kernels.least_squares import Prior, conjugate_gradient, matrix_power, sum_rows

Index = Tensor | np.ndarray | slice
ALL = slice(None)
ATTRIBUTE_PENALTY = 2.0  # as a multiple of an id's: an attribute must repeat before it counts


def blank_table(size: int, width: int) -> Tensor:
    """Zeros that take no memory until written. Serving replaces most tables, or never reads them."""
    return torch.from_numpy(np.zeros((size, width), np.float32))


class Embedding(NamedTuple):
    factors: Tensor  # [ids, width]
    bias: Tensor  # [ids, 1]

    def joined(self) -> Tensor:
        """As the solvers take and give it."""
        return torch.cat(self, 1)

    @classmethod
    def split(cls, joined: Tensor) -> "Embedding":
        return cls(*joined.split([joined.shape[1] - 1, 1], 1))

    def multipliers(self) -> Tensor:
        """What the other side's joined embedding is multiplied by."""
        return torch.cat([self.factors, torch.ones_like(self.bias)], 1)


class Side(nn.Module):
    """A plain table."""

    def __init__(self, size: int, width: int, biased: bool) -> None:
        super().__init__()
        self.width = width
        self.vectors = nn.Parameter(blank_table(size, width))
        self.bias = nn.Parameter(torch.zeros(size, 1), requires_grad=biased)

    def forward(self, ids: Index = ALL) -> Embedding:
        return Embedding(self.transform(self.vectors[ids]), self.bias[ids])

    def transform(self, vectors: Tensor) -> Tensor:
        return vectors

    def head(self) -> list[list[Tensor]]:
        """The weights of `transform`, as the compiled Adam lays them out."""
        return []

    def has_attributes(self, ids: Index = ALL) -> Tensor:
        return torch.zeros_like(self.bias[ids, 0], dtype=torch.bool)

    def prior(self, penalty: float, bias_penalty: float, ids: Index = ALL) -> Prior:
        """What `penalty` on the table's rows means for the joined embeddings of `ids`."""
        precision = torch.diag(self.bias.new_tensor([penalty] * self.width + [bias_penalty]))
        return Prior(precision, self.bias.new_zeros(1, self.width + 1))

    def assign(self, embedding: Embedding, seen: Tensor) -> None:
        """Set the weights so that `seen` ids get this embedding at a low penalty, and others the prior's."""
        mask = seen.to(self.bias)[:, None]
        torch.mul(embedding.factors, mask, out=self.vectors.detach())
        torch.mul(embedding.bias, mask, out=self.bias.detach())


def _shape(spread: Tensor) -> Tensor:
    """The A of fixed size that makes u smallest in x = Au, taken halfway from the identity for safety."""
    identity = torch.eye(len(spread), device=spread.device)
    square = matrix_power(spread, 0.5)
    return matrix_power((identity + square * len(spread) / square.trace()) / 2, 0.5)


class ScaledSide(Side):
    """GMF's items: w * v."""

    def __init__(self, size: int, width: int, biased: bool) -> None:
        super().__init__(size, width, biased)
        self.scale = nn.Parameter(nn.Linear(width, 1, bias=False).weight[0].detach())

    def transform(self, vectors: Tensor) -> Tensor:
        return vectors * self.scale

    def head(self) -> list[list[Tensor]]:
        return [[self.scale[None]]]

    def prior(self, penalty: float, bias_penalty: float, ids: Index = ALL) -> Prior:
        prior = super().prior(penalty, bias_penalty)
        prior.precision[:-1, :-1] = torch.diag(penalty / self.scale**2)
        return prior

    def assign(self, embedding: Embedding, seen: Tensor) -> None:
        super().assign(embedding, seen)
        self.scale.copy_(_shape(torch.diag(self.vectors.square().sum(0))).diag())
        self.vectors.div_(self.scale)


class AffineSide(Side):
    """DNN's users: Au + b."""

    def __init__(self, size: int, width: int, biased: bool) -> None:
        super().__init__(size, width, biased)
        self.layer = nn.Linear(width, width)

    def transform(self, vectors: Tensor) -> Tensor:
        return self.layer(vectors)

    def head(self) -> list[list[Tensor]]:
        return [[self.layer.weight.T], [self.layer.bias[None]]]

    def prior(self, penalty: float, bias_penalty: float, ids: Index = ALL) -> Prior:
        prior = super().prior(penalty, bias_penalty)
        prior.precision[:-1, :-1] = penalty * matrix_power(self.layer.weight @ self.layer.weight.T, -1)
        prior.center[0, :-1] = self.layer.bias
        return prior

    def assign(self, embedding: Embedding, seen: Tensor) -> None:
        super().assign(embedding, seen)
        self.layer.bias.copy_(self.vectors.sum(0) / seen.sum().clamp_min(1))
        centred = (self.vectors - self.layer.bias) * seen[:, None]
        self.layer.weight.copy_(_shape(centred.T @ centred))
        self.vectors.copy_(centred @ torch.linalg.inv(self.layer.weight).T)


class AttributeSide(Side):
    """One side of a factorization machine: an id and its attributes, with their pairs in the bias.

    Each attribute has rows of its own, and the values of a many-valued one share a weight of 1.
    """

    def __init__(self, size: int, width: int, biased: bool, attributes: Sequence[Attribute]) -> None:
        super().__init__(size, width, biased)
        firsts = np.cumsum([0, *(a.size for a in attributes)])
        present = np.hstack([a.codes > 0 for a in attributes])
        codes = np.hstack([a.codes + first for a, first in zip(attributes, firsts)])
        shares = np.hstack([(a.codes > 0) / (a.codes > 0).sum(1, keepdims=True).clip(1) for a in attributes])
        self.members = Interactions.from_grouped(
            present.nonzero()[0], codes[present], shares[present], (size, firsts[-1])
        )
        self.attribute_vectors = nn.Parameter(torch.randn(firsts[-1], width) * 0.01)
        self.attribute_bias = nn.Parameter(torch.zeros(firsts[-1], 1), requires_grad=biased)

    def _members(self, ids: Index) -> Interactions:
        return (
            self.members if isinstance(ids, slice) else self.members.take(torch.as_tensor(ids).cpu().numpy())
        )

    def has_attributes(self, ids: Index = ALL) -> Tensor:
        return torch.as_tensor(self._members(ids).counts > 0, device=self.bias.device)

    def pooled(self, ids: Index = ALL) -> Embedding:
        """What the attributes alone give: their summed vector, and their weights and pairs."""
        members = self._members(ids)
        vector = sum_rows(members, self.attribute_vectors, weighted=True)
        squared = replace(members, values=members.values**2)
        own = sum_rows(squared, self.attribute_vectors.square().sum(1, keepdim=True), weighted=True)
        pairs = (vector.square().sum(1, keepdim=True) - own) / 2
        return Embedding(vector, pairs + sum_rows(members, self.attribute_bias, weighted=True))

    def forward(self, ids: Index = ALL) -> Embedding:
        pooled, own = self.pooled(ids), self.vectors[ids]
        pairs = (own * pooled.factors).sum(1, keepdim=True)
        return Embedding(pooled.factors + own, pooled.bias + (self.bias[ids] + pairs))

    def prior(self, penalty: float, bias_penalty: float, ids: Index = ALL) -> Prior:
        """The bias penalty is on the id's own bias together with its pairs."""
        return Prior(super().prior(penalty, bias_penalty).precision, self.pooled(ids).joined())

    def assign(self, embedding: Embedding, seen: Tensor) -> None:
        self._regress(self.attribute_vectors, embedding.factors, seen)
        pooled = self.pooled()
        factors = embedding.factors - pooled.factors
        pairs = (factors * pooled.factors).sum(1, keepdim=True)
        bias = (
            embedding.bias - pooled.bias - pairs + sum_rows(self.members, self.attribute_bias, weighted=True)
        )
        self._regress(self.attribute_bias, bias, seen)
        own_bias = bias - sum_rows(self.members, self.attribute_bias, weighted=True)
        super().assign(Embedding(factors, own_bias), seen)

    def _regress(self, weights: Tensor, wanted: Tensor, seen: Tensor) -> None:
        """A few steps of a ridge regression on the attributes, from where the last sweep ended."""

        def back(per_id: Tensor) -> Tensor:
            return sum_rows(self.members.transposed, per_id * seen[:, None], weighted=True)

        def multiply(x: Tensor) -> Tensor:
            return back(sum_rows(self.members, x, weighted=True)) + ATTRIBUTE_PENALTY * x

        diagonal = back(torch.ones_like(wanted[:, :1])) + ATTRIBUTE_PENALTY
        weights.copy_(
            conjugate_gradient(multiply, back(wanted), lambda x: x / diagonal, weights.detach(), steps=4)
        )
