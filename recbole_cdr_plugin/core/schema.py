"""What a model knows of its data besides the interactions: ids, attributes and what counts as a like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.vocabulary import Vocabulary

ABOVE_ZERO = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Attribute:
    """One field of an `.item` or `.user` file, as padded rows of value numbers."""

    name: str
    codes: np.ndarray  # [ids, most values of one id]; 0 means none
    size: int  # distinct values, plus one for 0

    def placed(self, offset: int, n_ids: int) -> "Attribute":
        """The same in a longer table, where its rows start at `offset`."""
        after = n_ids - offset - len(self.codes)
        return replace(self, codes=np.pad(self.codes, ((offset, after), (0, 0))))


@dataclass(frozen=True)
class DomainSchema:
    name: str
    items: Vocabulary
    has_ratings: bool = True
    least_relevant: float | None = None  # for ranking: a lower rating is no like
    same_items: bool = False  # of a source: an id that the target has too is one product
    titles: Vocabulary | None = None  # one for each item
    content: ItemContent | None = None  # while training a model that reads it; it is not saved


@dataclass(frozen=True)
class Schema:
    """Item j of source s has the number source_offsets[s] + j, so equal ids in two sources stay apart."""

    users: Vocabulary
    target: DomainSchema
    sources: tuple[DomainSchema, ...] = ()
    user_attributes: Sequence[Attribute] = ()
    item_attributes: Sequence[Attribute] = ()
    source_attributes: Sequence[Attribute] = ()

    @property
    def n_users(self) -> int:
        """Like the other two sizes, it counts number 0, which stands for an unknown id."""
        return len(self.users)

    @property
    def n_items(self) -> int:
        return len(self.target.items)

    @property
    def n_source_items(self) -> int:
        return max(int(self.source_offsets[-1]), 1)

    @cached_property
    def source_offsets(self) -> np.ndarray:
        return np.cumsum([0, *(len(source.items) for source in self.sources)])

    def source_of(self, items: np.ndarray) -> np.ndarray:
        """Which source each source item is of."""
        if len(self.sources) < 2:
            return np.zeros(len(items), np.int8)
        return np.searchsorted(self.source_offsets, items, side="right") - 1

    @cached_property
    def source_ids(self) -> np.ndarray:
        return np.concatenate([source.items.tokens for source in self.sources])

    @cached_property
    def source_titles(self) -> np.ndarray:
        """Empty where there is none."""
        return np.concatenate(
            [s.titles.tokens if s.titles else np.full(len(s.items), "", object) for s in self.sources]
        )

    def joined_sources(self, parts: Sequence[Interactions]) -> Interactions:
        """One matrix from each source's own."""
        placed = [
            replace(part, items=part.items + np.int32(offset), n_items=self.n_source_items)
            for part, offset in zip(parts, self.source_offsets)
        ]
        return reduce(Interactions.followed_by, placed)

    @cached_property
    def twins(self) -> np.ndarray:
        """For each source item, the target's number of the same product, or 0."""
        twins = np.zeros(self.n_source_items, np.int32)
        for source, offset in zip(self.sources, self.source_offsets):
            if source.same_items:
                twins[offset + 1 : offset + len(source.items)] = self.target.items.encode(source.items.ids)
        return twins

    def owned(self, histories: Histories) -> Interactions:
        """The target items that users have: by a target interaction, or as the same product in a source."""
        if not any(source.same_items for source in self.sources):
            return histories.target
        at_home = replace(histories.source, items=self.twins[histories.source.items], n_items=self.n_items)
        return histories.target.followed_by(at_home.where(at_home.items > 0))

    def relevant(self, histories: Histories) -> Histories:
        """Without the interactions that are no likes."""
        source, least = histories.source, [source.least_relevant for source in self.sources]
        if any(least):
            source = source.reaching(np.array(least, np.float32)[self.source_of(source.items)])
        return replace(histories, source=source, target=self._relevant_target(histories.target))

    def to_predict(self, held_out: HeldOut) -> HeldOut:
        """The held-out interactions that count, with the users who have any."""
        interactions = self._relevant_target(held_out.interactions)
        return HeldOut(held_out.histories, interactions).take(np.flatnonzero(interactions.counts))

    def _relevant_target(self, interactions: Interactions) -> Interactions:
        least = self.target.least_relevant
        return interactions if least is None else interactions.reaching(least)
