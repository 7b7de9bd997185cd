"""A base model of one domain, as profiles (users) and features (items) whose product is the score."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.sides import ALL, Index, Side
from recbole_cdr_plugin.solvers.least_squares import Design

# In ratings' worth: how far a bias is pulled towards zero.
USER_BIAS_PENALTY, ITEM_BIAS_PENALTY = 4.0, 2.0
HELD_FIXED = 1e9  # a penalty that keeps a coordinate where it is


def with_constant(effective: Tensor) -> Tensor:
    """[vector, 1]: what the other side's vector and bias are multiplied by."""
    return pad(effective[:, :-1], (0, 1), value=1.0)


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
