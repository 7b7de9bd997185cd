"""The tuned recipe's factors for ratings: biases first, then factors by alternating least squares."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.factors import (
    HELD_FIXED,
    ITEM_BIAS_PENALTY,
    USER_BIAS_PENALTY,
    Factors,
    with_constant,
)
from recbole_cdr_plugin.networks.sides import ALL, Index, Side
from recbole_cdr_plugin.solvers.least_squares import Design, Prior, solve, sum_rows

BIAS_SWEEPS = 4
SLOPE_PENALTY = 20.0  # on how closely a user follows the items' biases
BRIDGE_WEIGHT = 2.0  # a bridged start is nearer the truth than zero is, so it pulls harder


class RatingFactors(Factors):
    """Profile [u, user's bias, 1] and features [v, 1, item's bias], on standardised ratings.

    The 1 is a slope that bridged and served profiles change: some users follow reputations more than others.
    """

    extra_columns = 2

    def profiles(self, users: Index = ALL) -> Tensor:
        return pad(self.users(users), (0, 1), value=1.0)

    def features(self, items: Index = ALL) -> Tensor:
        effective = self.items(items)
        return torch.cat([with_constant(effective), effective[:, -1:]], 1)

    def from_bridge(self, output: Tensor) -> Tensor:
        return torch.cat([output[:, :-1], output[:, -1:] + 1], 1)

    def fit_biases(self, rows: Rows) -> None:
        """Item biases come first and then stay, or factors would take a noisy share of them."""
        items, users = self.items(), self.penalty.new_zeros(rows.shape[0], 1)
        for _ in range(BIAS_SWEEPS):
            center = self.items.prior(1.0, 1.0).center[:, -1:]
            items[:, -1:] = _biases(rows.transposed, users, ITEM_BIAS_PENALTY, center)
            self.items.absorb(items, self._seen(rows.transposed))
            users = _biases(rows, items[:, -1:], USER_BIAS_PENALTY, users.new_zeros(1, 1))
        self.changed()

    def user_prior(self, users: Index = ALL) -> Prior:
        return self.users.prior(self.penalty.item(), USER_BIAS_PENALTY, users)

    def fit_users(self, rows: Rows) -> None:
        self._fit(self.users, rows, self.items(), self.user_prior())

    def fit_items(self, rows: Rows) -> None:
        prior, center = self.items.prior(self.penalty.item(), HELD_FIXED), self.items()
        center[:, :-1] = prior.center[:, :-1]
        self._fit(self.items, rows.transposed, self.users(), Prior(prior.precision, center))

    def _fit(self, side: Side, rows: Rows, fixed: Tensor, prior: Prior) -> None:
        """Half a sweep of alternating least squares."""
        side.absorb(solve(rows, Design(with_constant(fixed), fixed[:, -1]), prior), self._seen(rows))
        self.changed()

    def mean_loss(self, rows: Rows, users: np.ndarray) -> float:
        scores = (self.profiles(users[rows.owners]) * self.features(rows.columns)).sum(1)
        return float(np.mean((scores.cpu().numpy() - rows.values) ** 2))

    def fold_in(self, rows: Rows, users: np.ndarray, start: Tensor | None = None) -> Tensor:
        return self._solve_profiles(rows, users, HELD_FIXED if start is None else SLOPE_PENALTY, start)

    def current(self, rows: Rows, users: np.ndarray, are_new: bool) -> Tensor:
        """With no factors this is the Bias baseline, which stays a plain sum."""
        return self._solve_profiles(rows, users, SLOPE_PENALTY if self.width else HELD_FIXED, None)

    def _solve_profiles(self, rows: Rows, users: np.ndarray, on_slope: float, start: Tensor | None) -> Tensor:
        prior = self.user_prior(users)
        precision = pad(prior.precision * (1 if start is None else BRIDGE_WEIGHT), (0, 1, 0, 1))
        precision[-1, -1] = on_slope
        center = pad(prior.center, (0, 1), value=1.0) if start is None else start
        return solve(rows, self.design, Prior(precision, center))

    def curvature(self, rows: Rows) -> Tensor:
        """The diagonal of each item's normal equations."""
        penalties = self.items.prior(self.penalty.item(), ITEM_BIAS_PENALTY).precision.diag()
        return sum_rows(rows.transposed, with_constant(self.users()) ** 2) + penalties

    def left_out(self, rows: Rows, users: np.ndarray, curvature: Tensor) -> tuple[Rows, Tensor]:
        """The rows over a table with one item each: that item as if fitted without the row's rating.

        A bridge trained on items that have seen the answer would trust them more than a cold user can.
        Taking one observation out of a ridge regression moves its solution by H^-1 x e; `curvature`
        is the diagonal that stands in for H.
        """
        owners, columns, values = (
            torch.as_tensor(a, device=curvature.device) for a in (rows.owners, rows.columns, rows.values)
        )
        table = self.design.table[:, : self.size]
        profile, features = self.profiles(users).index_select(0, owners), table.index_select(0, columns)
        x = with_constant(profile[:, :-1])
        reach = x / (curvature.index_select(0, columns) - x * x)
        features[:, : self.width] -= reach[:, :-1] * (values - (profile * features).sum(1))[:, None]
        beyond_item = values - features[:, -1]
        sums = values.new_zeros(len(users)).index_add_(0, owners, beyond_item)
        user_biases = sums / (torch.as_tensor(rows.counts).to(sums) + USER_BIAS_PENALTY)
        features[:, -1] -= reach[:, -1] * (beyond_item - user_biases.index_select(0, owners))
        return replace(rows, columns=np.arange(len(rows), dtype=np.int32), n_columns=len(rows)), features


def _biases(rows: Rows, others: Tensor, penalty: float, center: Tensor) -> Tensor:
    """Each owner's mean of what the other side's biases leave, pulled towards `center`."""
    sums, counts = (torch.as_tensor(a).to(others)[:, None] for a in (rows.sums, rows.counts))
    return (sums - sum_rows(rows, others.contiguous()) + penalty * center) / (counts + penalty)
