"""The paper's factors: raw ratings, with no mean, biases or penalty."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.factors import HELD_FIXED, ITEM_BIAS_PENALTY, Factors, with_constant
from recbole_cdr_plugin.networks.sides import ALL, Index, Side
from recbole_cdr_plugin.solvers.least_squares import Prior, solve


class PaperFactors(Factors):
    """Profile [u, user's bias, 1, 0] and features [v, 1, item's bias, item's mean], on raw ratings.

    Only FM has biases. The last column answers for unknown users, and an untrained item scores the mean.
    """

    extra_columns = 3
    item_means: Tensor
    typical: Tensor

    def __init__(self, users: Side, items: Side) -> None:
        super().__init__(users, items)
        self.mean = nn.Parameter(torch.zeros(()), requires_grad=items.bias.requires_grad)
        self.register_buffer("item_means", torch.zeros(len(items.vectors)))
        self.register_buffer("typical", torch.zeros(1, self.width))

    @property
    def outputs(self) -> int:
        return self.width

    def note_rows(self, rows: Rows) -> None:
        super().note_rows(rows)
        sums = np.bincount(rows.columns, rows.values, rows.n_columns) + ITEM_BIAS_PENALTY * rows.values.mean()
        self.item_means.copy_(torch.as_tensor(sums / (rows.column_counts + ITEM_BIAS_PENALTY)))
        self.typical.copy_(self.users()[self._seen(rows), :-1].mean(0))

    def profiles(self, users: Index = ALL) -> Tensor:
        return pad(pad(self.users(users), (0, 1), value=1.0), (0, 1))

    def features(self, items: Index = ALL) -> Tensor:
        effective, means = self.items(items), self.item_means[items, None]
        features = torch.cat([with_constant(effective), effective[:, -1:] + self.mean, means], 1)
        untrained = pad(means.expand(-1, 2), (self.width + 1, 0))
        has_signal = (self.item_counts[items] > 0) | self.items.has_attributes(items)
        return torch.where(has_signal[:, None], features, untrained)

    def from_bridge(self, output: Tensor) -> Tensor:
        return torch.cat([output, output.new_tensor([0, 1, 0]).expand(len(output), 3)], 1)

    def current(self, rows: Rows, users: np.ndarray, are_new: bool) -> Tensor:
        if are_new:
            return self.fold_in(rows, users)
        known = torch.as_tensor(users > 0, device=self.penalty.device)[:, None]
        return torch.where(known, self.profiles(users), self._unknown())

    def fold_in(self, rows: Rows, users: np.ndarray, start: Tensor | None = None) -> Tensor:
        precision = torch.diag(self.penalty.new_tensor([1.0] * self.width + [HELD_FIXED] * 3))
        folded = solve(
            rows, self.design, Prior(precision, self.from_bridge(self.typical) if start is None else start)
        )
        return torch.where(self._seen(rows)[:, None], folded, self._unknown()) if start is None else folded

    def _unknown(self) -> Tensor:
        return pad(self.penalty.new_ones(1, 1), (self.size - 1, 0))
