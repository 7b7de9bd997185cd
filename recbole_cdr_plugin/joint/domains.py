"""The two domains as a network sees them: who has which interactions, and who is in both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions

SOURCE, TARGET = BOTH = (0, 1)


def other(domain: int) -> int:
    return 1 - domain


@dataclass(frozen=True)
class Nodes:
    """The users or the items of one domain.

    Attributes:
        neighbours: Each user's items, or each item's users.
        degrees: How many those are.
        twins: Each one's number in the other domain, or 0 if it has no interactions there.
        common: Each one's row in a table for both domains, which twins share.
    """

    neighbours: Interactions
    degrees: Tensor
    twins: Tensor
    common: Tensor

    def __len__(self) -> int:
        return len(self.degrees)

    @cached_property
    def has_twins(self) -> bool:
        return bool(self.twins.any())


@dataclass(frozen=True)
class Domains:
    """`users` and `items` are by domain. `links_items`: more target rows have a shared item than user."""

    users: tuple[Nodes, Nodes]
    items: tuple[Nodes, Nodes]
    links_items: bool

    @classmethod
    def of(cls, train: Histories, twins: np.ndarray, device: torch.device | str) -> "Domains":
        """`twins` has the target's number of each source item, or 0."""
        source, target = train.source, train.target

        def nodes(
            neighbours: Interactions, twins: np.ndarray, there: np.ndarray, common: np.ndarray
        ) -> Nodes:
            arrays = neighbours.counts, twins * (there[twins] > 0), common
            return Nodes(neighbours, *(torch.tensor(array, device=device).long() for array in arrays))

        everyone = np.arange(len(train))
        users = (
            nodes(source, everyone, target.counts, everyone),
            nodes(target, everyone, source.counts, everyone),
        )
        in_source = np.zeros(target.n_items, np.int64)
        linked = np.flatnonzero(twins * source.item_counts)
        in_source[twins[linked]] = linked
        after_target = np.where(twins > 0, twins, target.n_items + np.arange(source.n_items))
        items = (
            nodes(source.transposed, twins, target.item_counts, after_target),
            nodes(target.transposed, in_source, source.item_counts, np.arange(target.n_items)),
        )
        by_item, by_user = target.item_counts[in_source > 0].sum(), target.counts[source.counts > 0].sum()
        return cls(users, items, bool(by_item > by_user))

    @property
    def device(self) -> torch.device:
        return self.users[TARGET].degrees.device

    def tensor(self, numbers: np.ndarray) -> Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self.device)

    @property
    def linked(self) -> tuple[tuple[Nodes, Nodes], tuple[Nodes, Nodes]]:
        """For a model that links either users or items: those that it links, and the others."""
        return (self.items, self.users) if self.links_items else (self.users, self.items)
