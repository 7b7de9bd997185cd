"""Users with their interactions in the sources and in the target: what every model reads."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from recbole_cdr_plugin.core.interactions import Interactions


@dataclass(frozen=True)
class Histories:
    """Row j of `source` and of `target` belongs to the user with the number users[j], which is 0 if new.

    The two masks say who has interactions that training did not see, so that no fitted vector is current.
    """

    users: np.ndarray
    source: Interactions
    target: Interactions
    new_source: np.ndarray | bool = False
    new_target: np.ndarray | bool = False

    def __len__(self) -> int:
        return len(self.users)

    @property
    def both(self) -> Interactions:
        """The source's items are numbered after the target's."""
        return self.target.beside(self.source)

    @property
    def are_new(self) -> np.ndarray:
        return np.zeros(len(self), bool) | self.new_source | self.new_target

    def take(self, index: np.ndarray) -> "Histories":
        masks = [
            mask if isinstance(mask, bool) else mask[index] for mask in (self.new_source, self.new_target)
        ]
        return Histories(self.users[index], self.source.take(index), self.target.take(index), *masks)

    def shared(self) -> "Histories":
        """The users who have interactions on both sides."""
        return self.take(np.flatnonzero((self.source.counts > 0) & (self.target.counts > 0)))


@dataclass(frozen=True)
class HeldOut:
    """What is known of some users, and their target interactions that are to be predicted.

    Attributes:
        user_ids: In a test, each user's id, if the schema may lack it.
        item_ids: In a test, the id of each item number. Those that the schema lacks come after its own.
        excluded: In a test, what else is left out of the users' lists.
    """

    histories: Histories
    interactions: Interactions
    user_ids: np.ndarray | None = None
    item_ids: np.ndarray | None = None
    excluded: Interactions | None = None

    def __len__(self) -> int:
        return len(self.histories)

    def take(self, index: np.ndarray) -> "HeldOut":
        user_ids = None if self.user_ids is None else self.user_ids[index]
        excluded = None if self.excluded is None else self.excluded.take(index)
        return HeldOut(
            self.histories.take(index), self.interactions.take(index), user_ids, self.item_ids, excluded
        )

    def by_user_number(self, n_users: int, n_items: int) -> Interactions:
        """The interactions of the users and items that the schema has."""
        rows = self.interactions
        rows = rows.where((self.histories.users[rows.users] > 0) & (rows.items < n_items))
        users = self.histories.users[rows.users]
        return Interactions.from_entries(users, rows.items, rows.values, (n_users, n_items), rows.times)


class Basis(IntEnum):
    """What a user's scores rest on. Saved models store the numbers."""

    fallback_user = 0
    bridge = 1
    source_ratings = 2
    target_ratings = 3
    history = 4
    untrained = 5
    same_for_all = 6
    paths = 7


class ItemBasis(IntEnum):
    """What an item's scores rest on. An untrained item is never listed."""

    untrained = 0
    interactions = 1
    attributes = 2

    @classmethod
    def of(cls, training: Interactions, is_described: np.ndarray) -> np.ndarray:
        without = np.where(is_described, cls.attributes, cls.untrained)
        return np.where(training.item_counts > 0, cls.interactions, without).astype(np.uint8)
