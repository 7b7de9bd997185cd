"""Held-out rows that come by their ids: those of the next period, or of a user's file."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.core.vocabulary import Vocabulary


def held_out_rows(table: pa.Table, schema: Schema, known: Histories) -> HeldOut:
    """Items that the schema lacks are numbered after its own, and users that it lacks have no history."""
    users, listed = Vocabulary.sorted(table[USER].combine_chunks()), table[ITEM].combine_chunks()
    items = schema.target.items.encode(listed)
    new_items = Vocabulary.sorted(listed.filter(items == 0))
    items = np.where(items > 0, items, new_items.encode(listed) + schema.n_items - 1)
    item_ids = np.r_[schema.target.items.tokens, new_items.tokens[1:]]
    values = table[RATING].to_numpy() if RATING in table.column_names else np.full(len(table), np.nan)
    times = table[TIME].to_numpy() if TIME in table.column_names else None
    shape = len(users) - 1, len(item_ids)
    log = Interactions.from_entries(
        users.encode(table[USER]) - 1, items, values, shape, times, keep_repeats=True
    )
    interactions = log.strongest() if schema.target.event_weights else log.latest()
    return HeldOut(known.take(schema.users.encode(users.ids)), interactions, users.tokens[1:], item_ids)


def as_table(interactions: Interactions, users: Vocabulary, items: Vocabulary) -> pa.Table:
    ids = {USER: pc.take(users.ids, interactions.users - 1), ITEM: pc.take(items.ids, interactions.items - 1)}
    times = {} if interactions.times is None else {TIME: interactions.times}
    return pa.table(ids | {RATING: interactions.values} | times)


def without_owned(held_out: HeldOut, schema: Schema) -> HeldOut:
    """An item that a user takes again is never listed, and its rating is known."""
    is_owned = schema.owned_in_target(held_out.histories.target).has(held_out.interactions)
    return replace(held_out, interactions=held_out.interactions.where(~is_owned))


def unseen_rows(table: pa.Table, schema: Schema, known: Histories, label: str) -> HeldOut:
    """A user's file of held-out rows. A row that training had is refused, unless it is a later repeat."""
    if not len(table):
        raise DataError(f"{label} has no rows.")
    held_out = held_out_rows(table, schema, known)
    if not (held_out.histories.users.any() and (held_out.interactions.items < schema.n_items).any()):
        example = f"'{table[USER][0]}' and '{table[ITEM][0]}'"
        raise DataError(
            f"Training knows none of the users, or none of the items, of {label}, such as {example}."
        )
    rows, trained = held_out.interactions, known.target
    is_trained = schema.owned_in_target(held_out.histories.target).has(held_out.interactions)
    is_later = np.zeros(len(rows), bool)
    if rows.times is not None and trained.times is not None:
        is_later = rows.times > np.nanmax(trained.times)
    if len(seen := np.flatnonzero(is_trained & ~is_later)):
        assert held_out.user_ids is not None and held_out.item_ids is not None
        user, item = held_out.user_ids[rows.users[seen[0]]], held_out.item_ids[rows.items[seen[0]]]
        raise DataError(
            f"{len(seen):,} rows of {label} are training rows, such as user '{user}' with item '{item}'. "
            "Figures on them would mean nothing."
        )
    return replace(held_out, interactions=rows.where(~is_trained))
