"""The items of one or several source domains under one numbering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recbole_cdr_plugin.core.rows import Rows, joined_times
from recbole_cdr_plugin.core.vocabulary import Vocabulary

Entries = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]  # users, items, ratings, times


@dataclass(frozen=True)
class Shelf:
    """One source's items. With `same_items`, an id that the target has too is one product."""

    name: str
    items: Vocabulary
    has_ratings: bool = True
    same_items: bool = False


@dataclass(frozen=True)
class Catalogue:
    """Item j of shelf s has the number firsts[s] + j, so equal ids in two domains stay two items."""

    shelves: tuple[Shelf, ...] = ()

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum([0, *(len(shelf.items) for shelf in self.shelves)])

    def __len__(self) -> int:
        return max(int(self.firsts[-1]), 1)

    @cached_property
    def tokens(self) -> np.ndarray:
        return np.concatenate([shelf.items.tokens for shelf in self.shelves])

    def shelf_of(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.firsts, numbers, side="right") - 1

    def twins_in(self, target: Vocabulary) -> np.ndarray:
        """For each source item, the target's number of the same product, or 0."""
        twins = np.zeros(len(self), np.int32)
        for shelf, first in zip(self.shelves, self.firsts):
            if shelf.same_items:
                twins[first + 1 : first + len(shelf.items)] = target.encode(shelf.items.ids)
        return twins

    def history(self, n_users: int, entries: Sequence[Entries]) -> Rows:
        """Users' rows over all shelves, from each shelf's entries in its own numbering."""
        owners = np.concatenate([part[0] for part in entries])
        numbers = np.concatenate([part[1] + first for part, first in zip(entries, self.firsts)])
        values = np.concatenate([part[2] for part in entries])
        times = joined_times([(len(part[0]), part[3]) for part in entries])
        return Rows.from_entries(owners, numbers, values, (n_users, len(self)), times)


def owned_items(source: Rows, target: Rows, twins: np.ndarray) -> Rows:
    """The target items that users have: by a target row, or as the same product in a source."""
    if not twins.any():
        return target
    at_home = replace(source, columns=twins[source.columns], n_columns=target.n_columns)
    return target.followed_by(at_home.where(at_home.columns > 0))
