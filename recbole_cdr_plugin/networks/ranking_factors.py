"""Factors for top-k lists: least squares on every pair of user and item, rated (1) or not (0)."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.factors import Factors
from recbole_cdr_plugin.networks.sides import ALL, Index, Side
from recbole_cdr_plugin.solvers.least_squares import Prior, matrix_power, sum_rows

SMOOTHING = 3.0  # added to counts, so that a lone pair does not get a factor to itself
PENALTY = 0.01


class RankingFactors(Factors):
    """Profile [u, number of rows] and features [v, item's share of all rows].

    A pair weighs 1 / (user's count * item's count). Since the weight is a product, all users share
    one Gram matrix and so do all items, and a sweep costs no more than the rows that exist.
    """

    extra_columns = 1
    prior_rows: Tensor  # how many of a user's own rows weigh as much as the profile they start from
    mean_count: Tensor
    trust: Tensor  # how far a user's own factors count beside popularity

    def __init__(self, users: Side, items: Side) -> None:
        super().__init__(users, items)
        self.register_buffer("mean_count", torch.ones(()))
        self.register_buffer("prior_rows", torch.tensor(5.0))
        self.register_buffer("trust", torch.ones(()))
        self.penalty.fill_(PENALTY)

    def note_rows(self, rows: Rows) -> None:
        super().note_rows(rows)
        self.mean_count.fill_(len(rows) / max(int(np.count_nonzero(rows.counts)), 1))

    def profiles(self, users: Index = ALL) -> Tensor:
        return self.from_bridge(pad(self.users(users)[:, :-1], (0, 1)))

    def features(self, items: Index = ALL) -> Tensor:
        shares = self.item_counts[items, None] / self.item_counts.sum().clamp_min(1)
        return torch.cat([self.items(items)[:, :-1], shares], 1)

    def from_bridge(self, output: Tensor) -> Tensor:
        return output + pad(self.mean_count.view(1, 1), (self.width, 0))

    def for_cold_users(self, output: Tensor) -> Tensor:
        """Least squares may expect fewer rows than none of a quiet user. Popularity should still count."""
        return self.from_bridge(torch.cat([output[:, :-1], output[:, -1:].relu()], 1))

    def to_bridge(self, rows: Rows, users: np.ndarray) -> Tensor:
        outputs = super().to_bridge(rows, users)
        outputs[:, -1] = torch.as_tensor(rows.counts).to(outputs) - self.mean_count
        return outputs

    def fit_items(self, rows: Rows) -> None:
        user_counts = torch.as_tensor(rows.counts, dtype=torch.float32, device=self.penalty.device)
        regression = _Regression(self.users()[:, :-1], user_counts, self.items.prior(PENALTY, 0.0))
        items = regression.solve(rows.transposed, regression.prior.center)
        # The product is the same for any mixing of the factors; this one gives u a meaningful length.
        items = items @ matrix_power(items.T @ (items * _weights(self.item_counts)), -0.5)
        self.items.absorb(pad(items, (0, 1)), self._seen(rows.transposed))
        self.changed()

    def fit_users(self, rows: Rows) -> None:
        self.changed()
        self.users.absorb(pad(self.own_factors(rows, ALL), (0, 1)), self._seen(rows))
        self.changed()

    def mean_loss(self, rows: Rows, users: np.ndarray) -> float:
        """The weighted squared error per user, less a constant. Item factors are orthonormal."""
        counts = torch.as_tensor(rows.counts, device=self.penalty.device)
        return -(self.users(users)[:, :-1].square() * _weights(counts)).sum(1).mean().item()

    @cached_property
    def _user_regression(self) -> "_Regression":
        with torch.no_grad():
            return _Regression(self.items()[:, :-1], self.item_counts, self.users.prior(PENALTY, 0.0))

    def own_factors(self, rows: Rows, users: Index) -> Tensor:
        center = self._user_regression.prior.center
        return self._user_regression.solve(rows, center if len(center) == 1 else center[users])

    def fold_in(self, rows: Rows, users: np.ndarray, start: Tensor | None = None) -> Tensor:
        counts = torch.as_tensor(rows.counts, dtype=torch.float32, device=self.penalty.device)[:, None]
        own = torch.cat([self.trust * self.own_factors(rows, users) * (counts > 0), counts], 1)
        own *= self.mean_count / self.prior_rows
        return self.from_bridge(own) if start is None else start + own


def _weights(counts: Tensor) -> Tensor:
    return ((counts > 0) / (counts + SMOOTHING))[:, None]


class _Regression:
    """The weighted ridge regression, on `fixed`, of an owner's row of ones less what popularity explains."""

    def __init__(self, fixed: Tensor, counts: Tensor, prior: Prior) -> None:
        weighted, precision = fixed * _weights(counts), prior.precision[:-1, :-1]
        inverse = torch.linalg.inv(fixed.T @ weighted + precision)
        self.prior, self.pull = prior, precision @ inverse
        self.per_row = (weighted - counts @ weighted / counts.sum().clamp_min(1)) @ inverse

    def solve(self, rows: Rows, center: Tensor) -> Tensor:
        return sum_rows(rows, self.per_row) + center[:, :-1] @ self.pull
