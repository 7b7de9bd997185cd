"""A base model of one domain, as profiles (users) and features (items) whose product is the score."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.sides import ALL, Index, Side
from recbole_cdr_plugin.solvers.least_squares import Design, Prior, solve, sum_rows

# In ratings' worth: how far a bias is pulled towards zero.
USER_BIAS_PENALTY, ITEM_BIAS_PENALTY = 4.0, 2.0
HELD_FIXED = 1e9  # a penalty that keeps a coordinate where it is
BIAS_SWEEPS = 4


class Factors(nn.Module):
    """Subclasses say what stands after the `width` factors in a profile and in an item's features."""

    extra_columns: int
    item_counts: Tensor
    penalty: Tensor

    def __init__(self, users: Side, items: Side) -> None:
        super().__init__()
        self.users, self.items, self.width = users, items, users.width
        self.size = self.width + self.extra_columns
        self.register_buffer("item_counts", torch.zeros(len(items.vectors)))
        self.register_buffer("penalty", torch.ones(()))

    def profiles(self, users: Index = ALL) -> Tensor:
        """As fitted."""
        raise NotImplementedError

    def features(self, items: Index = ALL) -> Tensor:
        raise NotImplementedError

    def fold_in(self, rows: Rows, users: np.ndarray, start: Tensor | None = None) -> Tensor:
        """The profiles that fit `rows` with the items held still, pulled towards `start` if given."""
        raise NotImplementedError

    def current(self, rows: Rows, users: np.ndarray, are_new: bool) -> Tensor:
        """The profiles of users with these rows, which training has seen unless they `are_new`."""
        return self.fold_in(rows, users)

    def from_bridge(self, output: Tensor) -> Tensor:
        """The profiles that a bridge's output stands for."""
        raise NotImplementedError

    def for_cold_users(self, output: Tensor) -> Tensor:
        """The same, as they are served."""
        return self.from_bridge(output)

    def to_bridge(self, rows: Rows, users: np.ndarray) -> Tensor:
        """The outputs that stand for the fitted profiles of training users with these rows."""
        profiles = self.profiles(users)
        return (profiles - self.from_bridge(profiles.new_zeros(1, self.outputs)))[:, : self.outputs]

    @property
    def outputs(self) -> int:
        """How many numbers a bridge gives."""
        return self.size

    def note_rows(self, rows: Rows) -> None:
        self.item_counts.copy_(torch.as_tensor(rows.column_counts))

    @cached_property
    def design(self) -> Design:
        with torch.no_grad():
            return Design(self.features())

    def changed(self) -> None:
        """Forget what was derived from the weights."""
        for kind in type(self).__mro__:
            for name, member in vars(kind).items():
                if isinstance(member, cached_property):
                    vars(self).pop(name, None)

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        self.changed()
        return super()._apply(*arguments, **options)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        self.changed()
        super()._load_from_state_dict(*arguments, **options)

    def _seen(self, rows: Rows) -> Tensor:
        return torch.as_tensor(rows.counts > 0, device=self.penalty.device)


def with_constant(effective: Tensor) -> Tensor:
    """[vector, 1]: what the other side's vector and bias are multiplied by."""
    return pad(effective[:, :-1], (0, 1), value=1.0)


class RatingFactors(Factors):
    """Profile [u, user's bias, 1] and features [v, 1, item's bias], on standardised ratings.

    A bridge may change the 1, since some users follow the items' reputations more than others.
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
        prior = self.user_prior(users)
        precision = pad(prior.precision, (0, 1, 0, 1))
        precision[-1, -1] = HELD_FIXED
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
