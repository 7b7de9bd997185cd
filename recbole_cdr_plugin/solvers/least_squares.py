"""One ridge regression per user or item: the step of ALS, the fold-in, and the per-user bridge loss.

Owner u's vector x minimises  sum_j (value_j - offset_j - features_j . x)^2 + (x - c)' P (x - c).
Tensors on a CPU go to compiled kernels; on any other device the same is done in torch.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.solvers import ridge_kernels
from recbole_cdr_plugin.solvers.compiled import in_threads, padded_width

FLOATS_AT_ONCE = 2**26
if hasattr(os, "register_at_fork"):  # OpenMP's threads do not survive a fork, and a child would wait for them
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
Linear = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Prior:
    precision: Tensor  # P, [d, d]
    center: Tensor  # c, [1, d] or one row per owner


class Design:
    """The fixed side of the regressions: features and an offset for each column."""

    def __init__(self, features: Tensor, offsets: Tensor | float = 0.0) -> None:
        self.d = features.shape[1]
        self.table = features.new_zeros(len(features), padded_width(self.d + 1))
        self.table[:, : self.d], self.table[:, self.d] = features, offsets


def is_compiled(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu"


def solve(rows: Rows, design: Design, prior: Prior) -> Tensor:
    """Every owner's vector. An owner with no rows gets the prior's centre."""
    solution = prior.center.expand(rows.shape[0], design.d).clone(memory_format=torch.contiguous_format)
    pull = prior.center @ prior.precision
    if not is_compiled(solution):
        step = max(1, FLOATS_AT_ONCE // (design.d + 1) ** 2)
        for first in range(0, len(solution), step):
            own = slice(first, first + step)
            part = rows.span(own)
            gram, rated = grams(part, design), torch.as_tensor(part.counts > 0, device=solution.device)
            root = torch.linalg.cholesky_ex(gram[:, :-1, :-1] + prior.precision).L
            right = gram[:, -1, :-1] + pull.expand_as(solution)[own]
            solved = torch.cholesky_solve(right[:, :, None], root)[:, :, 0]
            solution[own] = torch.where(rated[:, None], solved, solution[own])
        return solution
    owners = np.flatnonzero(rows.counts)
    fixed = [t.contiguous().numpy() for t in (prior.precision, pull, solution)]
    entries = rows.starts, rows.columns, rows.values, design.table.numpy()
    cost = np.r_[0, np.cumsum(rows.counts[owners] + design.d)] * (1 + design.d // 16)
    in_threads(lambda a, b: ridge_kernels.solve_owners(*entries, owners[a:b], *fixed), cost)
    return solution


def grams(rows: Rows, design: Design) -> Tensor:
    """For each owner the sum of yy' with y = [features, value - offset], as [owners, d + 1, d + 1].

    The owner's squared error at x is then [x, -1] G [x, -1]'.
    """
    size, width = design.d + 1, design.table.shape[1]
    result = design.table.new_empty(rows.shape[0], size, size)
    if not is_compiled(result):
        return _fill_grams_in_torch(rows, design, result)
    entries = rows.starts, rows.columns, rows.values, design.table.numpy(), design.d
    block = np.zeros((ridge_kernels.BLOCK, width), np.float32)
    step = max(1, 2**19 // width**2)
    for first in range(0, len(result), step):
        part = np.arange(first, min(first + step, len(result)), dtype=np.int64)
        lower = torch.empty(len(part), width, width)
        ridge_kernels.fill_grams(*entries, part, block, lower.numpy())
        lower = lower[:, :size, :size].tril()
        result[first : first + step] = lower + lower.tril(-1).mT
    return result


def _fill_grams_in_torch(rows: Rows, design: Design, result: Tensor) -> Tensor:
    """Outer products are formed once a column, not once a row, and summed in a fixed order."""
    size = design.d + 1
    fixed = torch.cat([design.table[:, : design.d], -design.table[:, design.d, None]], 1)
    step = max(1, FLOATS_AT_ONCE // fixed.numel())
    for first in range(0, size, step):
        outer = fixed[:, first : first + step, None] * fixed[:, None]
        result[:, first : first + step] = sum_rows(rows, outer.flatten(1)).unflatten(1, (-1, size))
    mixed = sum_rows(rows, fixed, weighted=True)
    result[:, -1] += mixed
    result[:, :, -1] += mixed
    squared = replace(rows, values=rows.values**2)
    result[:, -1, -1:] += sum_rows(squared, torch.ones_like(fixed[:, :1]), weighted=True)
    return result


def sum_rows(rows: Rows, table: Tensor, weighted: bool = False) -> Tensor:
    """The sparse matrix, or its pattern of ones, times a dense table."""
    if not table.shape[1]:
        return table.new_zeros(rows.shape[0], 0)
    columns, starts = (torch.as_tensor(a, device=table.device) for a in (rows.columns, rows.starts))
    weights = torch.as_tensor(rows.values, device=table.device) if weighted else None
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
