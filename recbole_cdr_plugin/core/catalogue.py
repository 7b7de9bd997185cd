"""The items of one or several source domains under one numbering."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_cdr_plugin.core.rows import Rows, joined_times
from recbole_cdr_plugin.core.vocabulary import Vocabulary

Entries = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]  # users, items, ratings, times


@dataclass(frozen=True)
class Shelf:
    """One domain's items, and the mean and spread by which its ratings are standardised."""

    name: str
    items: Vocabulary
    mean: float = 0.0
    spread: float = 1.0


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

    def standardised(self, numbers: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """A missing rating counts as an average one."""
        shelf = self.shelf_of(numbers) if len(self.shelves) > 1 else 0
        mean, spread = np.array([(s.mean, s.spread) for s in self.shelves], np.float32).T
        values = (ratings.astype(np.float32) - mean[shelf]) / spread[shelf]
        return np.where(np.isnan(values), np.float32(0), values)

    def history(self, n_users: int, entries: Sequence[Entries]) -> Rows:
        """Users' standardised rows over all shelves, from each shelf's entries in its own numbering."""
        owners = np.concatenate([part[0] for part in entries])
        numbers = np.concatenate([part[1] + first for part, first in zip(entries, self.firsts)])
        values = self.standardised(numbers, np.concatenate([part[2] for part in entries]))
        times = joined_times([(len(part[0]), part[3]) for part in entries])
        return Rows.from_entries(owners, numbers, values, (n_users, len(self)), times)
