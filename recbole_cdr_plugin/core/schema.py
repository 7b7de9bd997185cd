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
    shares_users: bool = True  # of a source; without them, its same items are the only link
    titles: Vocabulary | None = None  # one for each item
    content: ItemContent | None = None  # while training a model that reads it; it is not saved
    # In a log of events, an interaction's value is the weight of its strongest event.
    event_weights: dict[str, float] | None = None
    least_owned: float | None = None  # a weaker event leaves the item on offer
    least_success: float | None = None  # a weaker event is no hit in a test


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

    @property
    def is_linked_by_items(self) -> bool:
        """As one catalogue in two countries is."""
        return bool(self.sources) and not any(source.shares_users for source in self.sources)

    def owned(self, histories: Histories) -> Interactions:
        """The target items that users have: by a target interaction, or as the same product in a source."""
        target = self.owned_in_target(histories.target)
        if not any(source.same_items for source in self.sources):
            return target
        source = self._reaching(histories.source, [source.least_owned for source in self.sources])
        at_home = replace(source, items=self.twins[source.items], n_items=self.n_items)
        return target.followed_by(at_home.where(at_home.items > 0))

    def owned_in_target(self, target: Interactions) -> Interactions:
        return self._reaching(target, [self.target.least_owned])

    def relevant(self, histories: Histories) -> Histories:
        """Without the interactions that are no likes, and with the weights of events."""
        source, target = (
            self._likes(histories.source, self.sources),
            self._likes(histories.target, [self.target]),
        )
        return replace(histories, source=source, target=target)

    def to_predict(self, held_out: HeldOut) -> HeldOut:
        """The held-out interactions that count, with the users who have any."""
        interactions = self._reaching(
            held_out.interactions, [self.target.least_success or self.target.least_relevant]
        )
        return replace(held_out, interactions=interactions).take(np.flatnonzero(interactions.counts))

    def _likes(self, interactions: Interactions, domains: Sequence[DomainSchema]) -> Interactions:
        likes = self._reaching(interactions, [domain.least_relevant for domain in domains])
        if not any(domain.event_weights for domain in domains):
            return likes
        # The strongest event counts as one interaction, as does a row that names none.
        strongest = [max((domain.event_weights or {"": np.nan}).values()) for domain in domains]
        return replace(likes, weights=np.nan_to_num(likes.values / self._each(likes, strongest), nan=1))

    def _reaching(self, interactions: Interactions, least: Sequence[float | None]) -> Interactions:
        """`least` has one value for the target, or one for each source."""
        if all(value is None for value in least):
            return interactions
        return interactions.reaching(
            self._each(interactions, [-np.inf if value is None else value for value in least])
        )

    def _each(self, interactions: Interactions, by_domain: Sequence[float]) -> np.ndarray:
        values = np.array(by_domain, np.float32)
        return values if len(values) == 1 else values[self.source_of(interactions.items)]
