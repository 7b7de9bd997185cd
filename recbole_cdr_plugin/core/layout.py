"""All that a model needs to know of its data, so that it can be rebuilt without it."""

from dataclasses import dataclass, field
from enum import IntEnum

from recbole_cdr_plugin.core.atomic import USER
from recbole_cdr_plugin.core.attributes import Attribute


@dataclass(frozen=True)
class Layout:
    n_users: int
    n_items: int
    n_source_items: int = 1
    user_attributes: list[Attribute] = field(default_factory=list)
    item_attributes: list[Attribute] = field(default_factory=list)
    source_attributes: list[Attribute] = field(default_factory=list)
    user_field: str = USER
    sources: tuple[tuple[int, bool], ...] = (
        (1, False),
    )  # each one's number of items, and whether it has ratings

    def num(self, name: str) -> int:
        """As RecBole's `Dataset.num`, which is all that its model classes ask of a dataset."""
        return self.n_users if name == self.user_field else self.n_items


class Basis(IntEnum):
    """What a user's vector rests on. Saved models store the numbers."""

    fallback_user = 0
    bridge = 1
    source_ratings = 2
    target_ratings = 3
    history = 4
    untrained = 5
    same_for_all = 6
