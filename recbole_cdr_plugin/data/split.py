"""What every splitter gives, and the steps that they share."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.data.domains import Domains
from recbole_cdr_plugin.data.linking import are_same_items, is_one_catalogue

FEWEST_TO_TRAIN, FEWEST_TO_VALIDATE = 2, 5  # users


@dataclass(frozen=True)
class Split:
    """Every choice is made by fitting `tuning` and scoring `valid`. Then `final` is fitted, and tested.

    Attributes:
        owned: All target items that each user has, held out or not. Only served lists go by it.
        counts: For result.json.
        groups: Kinds of users whose figures are reported apart.
        predicts_future: Whether the held-out interactions are later than all others.
    """

    schema: Schema
    tuning: Histories
    valid: HeldOut | None
    final: Histories
    test: HeldOut | None
    owned: Interactions
    counts: dict[str, Any] = field(default_factory=dict)
    groups: dict[str, HeldOut] = field(default_factory=dict)
    predicts_future: bool = False


def everyone(domains: Domains, schema: Schema) -> Histories:
    source = schema.joined_sources([domain.interactions for domain in domains.sources])
    return Histories(np.arange(schema.n_users), source, domains.target.interactions)


def check_linked(domains: Domains, same_items: bool | None) -> None:
    """Refuse domains that share neither users nor a catalogue."""
    target = domains.target
    if domains.shares_users:
        return
    shares_ids = all(target.items.encode(source.items.ids).any() for source in domains.sources)
    if same_items is None:
        same_items = all(is_one_catalogue(s.log, s.items, target.log, target.items) for s in domains.sources)
    if not (shares_ids and same_items):
        examples = [domains.users.tokens[side.log.users[0]] for side in (domains.sources[0], target)]
        raise DataError(
            f"{', '.join(domain.name for domain in domains.sources)} and {target.name} share "
            f"no users: their ids look like '{examples[0]}' and '{examples[1]}'. A user needs one id in both."
            + " If they are two markets with one catalogue, give --same_items."
            * shares_ids
        )


def with_same_items(schema: Schema, domains: Domains, training: Interactions, stated: bool | None) -> Schema:
    sources = []
    for described, domain in zip(schema.sources, domains.sources):
        same = stated if domains.shares_users else True
        if same is None:
            same = are_same_items(domain.interactions, domain.items, training, schema.target.items)
        sources.append(replace(described, same_items=same, shares_users=domains.shares_users))
    return replace(schema, sources=tuple(sources))


def hidden(source: Interactions, schema: Schema, held_out: Interactions) -> Interactions:
    """Without the source interactions that are the same user and product as a held-out one."""
    if not (len(held_out) and schema.twins.any()):
        return source
    in_target = replace(source, items=schema.twins[source.items], n_items=held_out.n_items)
    return source.where(~held_out.has(in_target))
