"""The users of one request: their ids joined with what training and the request know of them."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.atomic import EVENT, ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError, unknown
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import DomainSchema
from recbole_cdr_plugin.core.vocabulary import LooseVocabulary, Vocabulary, numbers_in
from recbole_cdr_plugin.serving.scales import TrainedOn
from recbole_cdr_plugin.serving.snapshot import Snapshot
from recbole_cdr_plugin.tables.events import with_weights
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_ids, read_table

logger = logging.getLogger("recbole_cdr_plugin")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".gz", ".parquet", ".xlsx")


def ids_or_table(given: Any, known: Vocabulary) -> Any:
    """One id becomes a list. Text that is no known id, and is or looks like a file's name, stays."""
    if isinstance(given, str):
        is_file = os.path.isfile(given) or given.lower().endswith(TABLE_SUFFIXES)
        return given if is_file and not known.encode([given]).any() else [given]
    return [given] if isinstance(given, int | np.integer) else given


class Request:
    """`ids` are distinct."""

    def __init__(self, saved: Snapshot, ids: list[str], options: ReadOptions) -> None:
        self.saved, self.schema = saved, saved.schema
        self.ids, self.options = ids, options
        users = self.schema.users.encode(ids)
        self.histories, self.owned = saved.known.take(users), saved.owned.take(users)
        self.unknown_items = 0

    def add(self, history: Any, target_history: Any, trained_on: Mapping[str, TrainedOn]) -> None:
        """`history` is one table, or a mapping from source domains to tables. `trained_on` is by domain."""
        self.trained_on = trained_on
        has_events = any(domain.event_weights for domain in (self.schema.target, *self.schema.sources))
        if str(self.options.event_column).lower() != "none" and not has_events:
            raise SettingsError("event_column does not apply: this model was trained without events.")
        if not self.schema.sources and history is not None:  # one domain has one kind of history
            if target_history is not None:
                raise SettingsError("This model has one domain. Give history or target_history, not both.")
            history, target_history = None, history
        known = self.histories
        if history is not None:
            given = self._sources(history)
            source = self._joined(known.source, given, self.schema.sources)
            known = replace(known, source=source, new_source=given.counts > 0)
        if target_history is not None:
            given = self._read(target_history, self.schema.target)
            target = self._joined(known.target, given, [self.schema.target])
            known = replace(known, target=target, new_target=given.counts > 0)
        if known is not self.histories:
            self.histories, self.owned = known, self.owned.followed_by(self.schema.owned(known))
        if self.unknown_items:
            logger.warning(f"{self.unknown_items:,} history rows name unknown items, and are left out.")

    def _joined(
        self, trained: Interactions, given: Interactions, domains: Sequence[DomainSchema]
    ) -> Interactions:
        log = trained.followed_by(given, keep_repeats=True) if len(trained) else given
        if self.saved.settings["model"] == "DIFSR":
            return log
        has_events = np.array([bool(domain.event_weights) for domain in domains])
        if not has_events.any():
            return log.latest()
        return log.strongest(True if has_events.all() else has_events[self.schema.source_of(log.items)])

    def _sources(self, history: Any) -> Interactions:
        sources = self.schema.sources
        names = [source.name for source in sources]
        if not isinstance(history, Mapping):
            if len(names) > 1:
                raise SettingsError(
                    f"This model has several sources. Name each history's, as in --history.{names[0]}=FILE."
                )
            history = {names[0]: history}
        if others := sorted(history.keys() - set(names)):
            raise unknown("source domain", others[0], names)
        nothing = Interactions.empty(len(self.ids), 1)
        return self.schema.joined_sources(
            [self._read(history[s.name], s) if s.name in history else nothing for s in sources]
        )

    def _read(self, history: Any, domain: DomainSchema) -> Interactions:
        settings, trained_on = self.saved.settings, self.trained_on[domain.name]
        is_rating = settings["objective"] == "rating"
        required = [ITEM, RATING] if is_rating else [ITEM]
        if len(self.ids) != 1:  # one person's export has no user column
            required.insert(0, USER)
        expected = [TIME] if trained_on.has_unix_times is not None or settings["model"] == "DIFSR" else []
        expected += [RATING] if settings.get("threshold") and domain.has_ratings else []
        strength = EVENT if domain.event_weights else RATING
        table = self._table(history, required, [USER, strength, TIME], expected)
        table = with_weights(table, domain.event_weights or {}, "The history")
        names, items = table.column_names, self.saved.item_tables[domain.name].encode(table[ITEM])
        users = self._places(table[USER].to_pylist()) if USER in names else np.zeros(len(table), np.int32)
        ratings = table[RATING].to_numpy() if RATING in names else np.full(len(table), np.nan)
        if domain.has_ratings:
            on_scale = slice(None) if is_rating else ratings > 0  # for ranking, 0 is no like on any scale
            trained_on.check_ratings(users[on_scale], ratings[on_scale])
        elif not domain.event_weights:
            ratings = np.where(ratings <= 0, ratings, np.nan)
        is_known = self.saved.arrays["item_basis"][items] > 0 if domain is self.schema.target else items > 0
        self.unknown_items += int(np.count_nonzero((users >= 0) & ~is_known))
        kept, times = (users >= 0) & is_known, None
        if TIME in names:
            times = table[TIME].to_numpy()[kept]
            trained_on.check_times(times)
        shape = len(self.ids), len(domain.items)
        read = Interactions.from_entries(
            users[kept], items[kept], ratings[kept], shape, times, keep_repeats=True
        )
        return read if trained_on.has_unix_times is not None else replace(read, times=None)

    def _table(self, source: Any, required: list[str], optional: list[str], expected: list[str]) -> Any:
        optional = [field for field in optional if field not in required]
        return read_table(source, required, optional, self.options, expected)

    def _places(self, ids: list[str]) -> np.ndarray:
        """Where each id stands among the request's users, or -1."""
        places = numbers_in(dict(zip(self.ids, range(1, len(self.ids) + 1))), ids) - 1
        if not (self.ids and (places < 0).any()):
            return places
        near = LooseVocabulary(self.ids).encode(ids) - 1
        if isinstance(self.schema.users, LooseVocabulary):
            return np.where(places < 0, near, places)
        is_respelt = (places < 0) & (near >= 0) & (self.schema.users.encode(ids) == 0)
        if is_respelt.any():
            row = is_respelt.argmax()
            raise DataError(
                f"A table names the user '{ids[row]}', and the request '{self.ids[near[row]]}'. "
                "Spell them alike."
            )
        if places.max() < 0:
            logger.warning(f"A table has none of the users asked about; its ids look like '{ids[0]}'.")
        return places

    def items_of(self, listed: Any, name: str) -> Interactions | np.ndarray:
        """Each user's items if `listed` has a user column, or else a mask of items for everyone."""
        listed, table = ids_or_table(listed, self.schema.target.items), None
        if isinstance(listed, str | os.PathLike) or hasattr(listed, "columns"):
            table = self._table(listed, [ITEM], [USER], [])
        ids = read_ids(listed, ITEM, self.options) if table is None else table[ITEM]
        items = self.saved.item_tables[self.schema.target.name].encode(ids)
        if missing := np.count_nonzero(items == 0):
            logger.warning(f"{missing:,} of the {len(items):,} {name} items are unknown to the model.")
        if table is None or USER not in table.column_names:
            return np.bincount(items, minlength=self.schema.n_items) > 0
        users = self._places(table[USER].to_pylist())
        kept = users >= 0
        return Interactions.from_entries(users[kept], items[kept], np.ones(kept.sum()), self.owned.shape)
