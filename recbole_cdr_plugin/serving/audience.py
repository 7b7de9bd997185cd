"""The users of one request: their ids joined with what training and the request know of them."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.catalogue import Entries, owned_items
from recbole_cdr_plugin.core.errors import DataError, SettingsError, unknown
from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.core.vocabulary import LooseVocabulary, Vocabulary, numbers_in
from recbole_cdr_plugin.serving.saved import UNTRAINED, SavedModel
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_table

logger = logging.getLogger("recbole_cdr_plugin")


class Audience:
    """`ids` are distinct. `history` is one table, or a mapping from source domains to tables."""

    def __init__(
        self, saved: SavedModel, ids: list[str], history: Any, target_history: Any, options: ReadOptions
    ) -> None:
        self.saved, self.ids, self.options = saved, ids, options
        self.numbers = saved.users.encode(ids)
        self.unknown_items = 0
        self.is_sequential = saved.settings["model_family"] == "sequential"
        if not saved.description["sources"] and history is not None:  # one domain has one kind of history
            if target_history is not None:
                raise SettingsError("This model has one domain. Give history or target_history, not both.")
            history, target_history = None, history
        self.given_source = None if history is None else self._source_rows(history)
        self.given_target = None if target_history is None else self._target_rows(target_history)
        if self.unknown_items:
            logger.warning(f"{self.unknown_items:,} history rows name unknown items, and are left out.")

    def target(self) -> Rows:
        """Everything that the users already have."""
        return self._joined(self.saved.target, self.given_target)

    def cohort(self) -> Cohort:
        source = self._joined(self.saved.source, self.given_source)
        return Cohort(
            self.numbers, source, self.target(), self.given_source is not None, self.given_target is not None
        )

    def changed(self) -> list[tuple[np.ndarray, Cohort]]:
        """The users whose saved vectors are out of date, grouped by which side has new rows."""
        if self.given_source is None and self.given_target is None:
            return []
        kinds = sum(
            bit * (rows.counts > 0)
            for bit, rows in ((1, self.given_source), (2, self.given_target))
            if rows is not None
        )
        everyone, groups = self.cohort(), []
        for kind in sorted(set(np.asarray(kinds).tolist()) - {0}):
            index = np.flatnonzero(kinds == kind)
            part = everyone if len(index) == len(everyone) else everyone.take(index)
            groups.append(
                (index, Cohort(part.users, part.source, part.target, bool(kind & 1), bool(kind & 2)))
            )
        return groups

    def _joined(self, trained: Rows, given: Rows | None) -> Rows:
        if not self.numbers.any():
            return Rows.empty(len(self.ids), trained.n_columns) if given is None else given
        own = trained.take(self.numbers)
        return own if given is None else own.followed_by(given, keep_repeats=self.is_sequential)

    def _entries(self, source: Any, domain: str | None, items: Vocabulary, has_ratings: bool) -> Entries:
        """`domain` is a source's name, or None for the target."""
        trained_on, is_rating = (
            self.saved.trained_on[domain],
            self.saved.settings.get("objective") == "rating",
        )
        required = [*[USER] * (len(self.ids) != 1), ITEM, *[RATING] * is_rating]
        optional = [field for field in (USER, RATING, TIME) if field not in required]
        table = read_table(
            source, required, optional, self.options, [TIME] * (trained_on.has_unix_times is not None)
        )
        names = table.column_names
        owners = self.places(table[USER].to_pylist()) if USER in names else np.zeros(len(table), np.int32)
        columns = items.encode(table[ITEM].to_pylist())
        is_known = columns > 0 if domain else self.saved.item_basis[columns] != UNTRAINED
        self.unknown_items += int(np.count_nonzero((owners >= 0) & ~is_known))
        ratings = table[RATING].to_numpy() if RATING in names else np.full(len(table), np.nan)
        if not has_ratings:
            ratings = np.where(ratings <= 0, ratings, np.nan)
        checked = slice(None) if is_rating else ratings > 0  # for ranking, 0 is no like on any scale
        trained_on.check_ratings(owners[checked], ratings[checked])
        times = table[TIME].to_numpy() if TIME in names else None
        if times is not None:
            trained_on.check_times(times)
        kept = (owners >= 0) & is_known
        return owners[kept], columns[kept], ratings[kept], None if times is None else times[kept]

    def places(self, ids: list[str]) -> np.ndarray:
        """Where each id stands among the request's users, or -1."""
        places = numbers_in(dict(zip(self.ids, range(1, len(self.ids) + 1))), ids) - 1
        if len(ids) and len(self.ids) and places.max() < 0:
            near = LooseVocabulary(self.ids).encode(ids)
            if near.any():
                raise DataError(
                    f"A table names the user '{ids[near.argmax()]}', "
                    f"and the request '{self.ids[near.max() - 1]}'. Spell them alike."
                )
        return places

    def owned(self) -> Rows:
        """The items that may not be listed for the users."""
        owned = self._joined(self.saved.owned, self.given_target)
        return owned if self.given_source is None else owned_items(self.given_source, owned, self.saved.twins)

    def _source_rows(self, history: Any) -> Rows:
        catalogue = self.saved.catalogue
        names = [shelf.name for shelf in catalogue.shelves]
        if not isinstance(history, Mapping):
            if len(names) > 1:
                raise SettingsError(
                    f"This model has several sources. Name each history's, as in --history.{names[0]}=FILE."
                )
            history = {names[0]: history}
        for name in history.keys() - set(names):
            raise unknown("source domain", name, names)
        nothing = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0), None
        entries = [
            self._entries(history[shelf.name], shelf.name, shelf.items, shelf.has_ratings)
            if shelf.name in history
            else nothing
            for shelf in catalogue.shelves
        ]
        return catalogue.history(len(self.ids), entries)

    def _target_rows(self, history: Any) -> Rows:
        saved = self.saved
        owners, columns, ratings, times = self._entries(
            history, None, saved.items, saved.description["has_ratings"]
        )
        shape = len(self.ids), len(saved.items)
        return Rows.from_entries(owners, columns, ratings, shape, times, self.is_sequential)
