"""One ridge regression per user (or item, if transposed): the step of ALS, fold-in and the bridge's loss.

User u's vector x minimises  sum_j (value_j - offset_j - features_j . x)^2 + (x - c)' P (x - c).
Tensors on a CPU go to compiled kernels; on any other device the same is done in torch.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.kernels import ridge_kernels
from recbole_cdr_plugin.kernels.compiled import in_threads, padded_width

FLOATS_AT_ONCE = 2**26
MATRICES_AT_ONCE = 2**15  # below the 65,535 that a CUDA grid's second dimension holds
if hasattr(os, "register_at_fork"):  # OpenMP's threads do not survive a fork, and a child would wait for them
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
Linear = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Prior:
    precision: Tensor  # P, [d, d]
    center: Tensor  # c, [1, d] or one row per user


class Design:
    """The fixed side of the regressions: features, perhaps a last one of 1, and an offset for each column."""

    def __init__(self, features: Tensor, offsets: Tensor | float = 0.0, with_constant: bool = False) -> None:
        self.d = features.shape[1] + with_constant
        self.table = features.new_empty(len(features), padded_width(self.d + 1))
        self.table[:, : features.shape[1]] = features
        self.table[:, features.shape[1] : self.d] = 1
        self.table[:, self.d] = offsets
        self.table[:, self.d + 1 :] = 0

    @property
    def features(self) -> Tensor:
        return self.table[:, : self.d]


def is_compiled(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu"


def solve(interactions: Interactions, design: Design, prior: Prior) -> Tensor:
    """Every user's vector. A user with no rows gets the prior's centre."""
    solution = prior.center.expand(interactions.shape[0], design.d).clone(
        memory_format=torch.contiguous_format
    )
    pull = prior.center @ prior.precision
    if not is_compiled(solution):
        step = min(max(1, FLOATS_AT_ONCE // (design.d + 1) ** 2), MATRICES_AT_ONCE)
        for first in range(0, len(solution), step):
            own = slice(first, first + step)
            part = interactions.span(own)
            gram, rated = grams(part, design), torch.as_tensor(part.counts > 0, device=solution.device)
            root = torch.linalg.cholesky_ex(gram[:, :-1, :-1] + prior.precision).L
            right = gram[:, -1, :-1] + pull.expand_as(solution)[own]
            solved = torch.cholesky_solve(right[:, :, None], root)[:, :, 0]
            solution[own] = torch.where(rated[:, None], solved, solution[own])
        return solution
    fixed = [t.contiguous().numpy() for t in (prior.precision, pull, solution)]
    entries = interactions.starts, interactions.items, interactions.values, design.table.numpy()
    counts = interactions.counts
    cost = np.r_[0, np.cumsum(counts + design.d * (counts > 0))] * (1 + design.d // 16)

    def work(first: int, last: int) -> None:
        ridge_kernels.solve_users(*entries, first + np.flatnonzero(counts[first:last]), *fixed)

    in_threads(work, cost)
    return solution


def grams(interactions: Interactions, design: Design) -> Tensor:
    """For each user the sum of yy' with y = [features, value - offset], as [users, d + 1, d + 1].

    The user's squared error at x is then [x, -1] G [x, -1]'.
    """
    size, width = design.d + 1, design.table.shape[1]
    result = design.table.new_empty(interactions.shape[0], size, size)
    if not is_compiled(result):
        return _fill_grams_in_torch(interactions, design, result)
    entries = interactions.starts, interactions.items, interactions.values, design.table.numpy(), design.d
    block = np.zeros((ridge_kernels.BLOCK, width), np.float32)
    step = max(1, 2**19 // width**2)
    for first in range(0, len(result), step):
        part = np.arange(first, min(first + step, len(result)), dtype=np.int64)
        lower = torch.empty(len(part), width, width)
        ridge_kernels.fill_grams(*entries, part, block, lower.numpy())
        lower = lower[:, :size, :size].tril()
        result[first : first + step] = lower + lower.tril(-1).mT
    return result


def _fill_grams_in_torch(interactions: Interactions, design: Design, result: Tensor) -> Tensor:
    """Outer products are formed once a column, not once a row, and summed in a fixed order."""
    size = design.d + 1
    fixed = torch.cat([design.table[:, : design.d], -design.table[:, design.d, None]], 1)
    step = max(1, FLOATS_AT_ONCE // fixed.numel())
    for first in range(0, size, step):
        outer = fixed[:, first : first + step, None] * fixed[:, None]
        result[:, first : first + step] = sum_rows(interactions, outer.flatten(1)).unflatten(1, (-1, size))
    mixed = sum_rows(interactions, fixed, weighted=True)
    result[:, -1] += mixed
    result[:, :, -1] += mixed
    squared = replace(interactions, values=interactions.values**2)
    result[:, -1, -1:] += sum_rows(squared, torch.ones_like(fixed[:, :1]), weighted=True)
    return result


def sum_rows(interactions: Interactions, table: Tensor, weighted: bool = False) -> Tensor:
    """The sparse matrix, or else its pattern of ones or `weights`, times a dense table."""
    if not table.shape[1]:
        return table.new_zeros(interactions.shape[0], 0)
    columns, starts = (
        torch.as_tensor(a, device=table.device) for a in (interactions.items, interactions.starts)
    )
    entries = interactions.values if weighted else interactions.weights
    weights = None if entries is None else torch.as_tensor(entries, device=table.device)
    return embedding_bag(columns, table, starts[:-1].int(), mode="sum", per_sample_weights=weights)


def conjugate_gradient(
    multiply: Linear, right: Tensor, precondition: Linear, start: Tensor, steps: int
) -> Tensor:
    """Solve multiply(x) = right for a positive definite map, given something near its inverse."""
    solution, residual = start, right - multiply(start)
    direction = precondition(residual)
    size, enough = (residual * direction).sum(), 1e-6 * (right * precondition(right)).sum()
    for _ in range(steps):
        if size <= enough:
            break
        image = multiply(direction)
        step = size / (direction * image).sum()
        solution, residual = solution + step * direction, residual - step * image
        eased = precondition(residual)
        size, previous = (residual * eased).sum(), size
        direction = eased + size / previous * direction
    return solution


def matrix_power(symmetric: Tensor, power: float) -> Tensor:
    """Eigenvalues near zero are raised to a floor, so that negative powers stay finite."""
    if not len(symmetric):
        return symmetric
    values, vectors = torch.linalg.eigh(symmetric.double())
    values = values.clamp_min(1e-6 * values.max().item() + 1e-24)
    return ((vectors * values**power) @ vectors.T).float()
