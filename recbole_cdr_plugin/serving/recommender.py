"""A trained model, asked and answering in the user's own ids."""

import logging
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_cdr_plugin.core.atomic import ITEM, USER
from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.layout import Basis
from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.serving.audience import Audience
from recbole_cdr_plugin.serving.saved import BY_ATTRIBUTES, RATED, UNTRAINED, SavedModel
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import NO_OPTIONS, read_ids, read_table

if TYPE_CHECKING:
    from recbole_cdr_plugin.serving.embedders import Embedder
    from recbole_cdr_plugin.solvers.topk import ItemIndex

logger = logging.getLogger("recbole_cdr_plugin")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".gz", ".parquet", ".xlsx")
PAIRS_AT_ONCE = 2**16
MOST_LISTED = 200_000_000  # about 14 GB while the answer is built


def is_path(table: object) -> bool:
    return isinstance(table, str | os.PathLike)


def _label(user: Basis, item: int) -> str:
    if item == UNTRAINED:
        return "fallback_user_and_item" if user == Basis.fallback_user else "fallback_item"
    return f"{user.name}+item_attributes" if item == BY_ATTRIBUTES else user.name


LABELS = np.array(
    [[_label(user, item) for item in (UNTRAINED, RATED, BY_ATTRIBUTES)] for user in Basis], object
)


class Recommender:
    """Loaded from a run's folder alone.

    A table is a DataFrame or a path. `history` holds source rows (user_id, item_id, rating and
    perhaps timestamp), as a mapping by domain if there are several sources; `target_history` holds
    target rows. Both add to what training knew, for this call only. Each answer counts their
    unknown items in `attrs["unknown_history_items"]`.
    """

    def __init__(self, folder: str | Path) -> None:
        self.saved = SavedModel(folder)
        self.settings = self.saved.settings
        self._has_warned = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("saved", "settings", "_has_warned")}

    def predict(
        self, pairs: Any, history: Any = None, target_history: Any = None, options: ReadOptions = NO_OPTIONS
    ) -> pd.DataFrame:
        """user_id, item_id, prediction and basis of each pair, in order. A ranking model gives its scores."""
        self._warn_if(
            "ranking", "A ranking model gives scores, not ratings. For ratings, train without --objective."
        )
        table = read_table(pairs, [USER, ITEM], options=options)
        users = table[USER].combine_chunks().dictionary_encode()
        audience = Audience(self.saved, users.dictionary.to_pylist(), history, target_history, options)
        vectors, basis = self._vectors(audience)
        owners, items = users.indices.to_numpy(), self.saved.items.encode(table[ITEM])
        scores = np.empty(len(table), np.float32)
        for first in range(0, len(table), PAIRS_AT_ONCE):
            part = slice(first, first + PAIRS_AT_ONCE)
            scores[part] = np.einsum("ij,ij->i", vectors[owners[part]], self.saved.item_vectors[items[part]])
        columns = {
            USER: np.array(audience.ids, object)[owners],
            ITEM: table[ITEM].to_numpy(),
            "prediction": self._on_scale(scores),
            "basis": LABELS[basis[owners], self.saved.item_basis[items]],
        }
        return _answer(columns, audience)

    def recommend(
        self,
        users: Any,
        topk: int = 10,
        history: Any = None,
        target_history: Any = None,
        allowed: Any = None,
        excluded: Any = None,
        options: ReadOptions = NO_OPTIONS,
    ) -> pd.DataFrame:
        """user_id, rank, item_id, score and basis: each distinct user's best items, less those they have.

        `users`, `allowed` and `excluded` are tables or lists of ids. Ties go to the item that the
        model numbers first, which across domains is the first by id.
        """
        if isinstance(topk, bool) or not isinstance(topk, int | np.integer) or topk < 1:
            raise SettingsError(f"topk must be a whole number of at least 1, not {topk!r}.")
        audience = self._audience(users, history, target_history, options)
        topk = min(topk, len(self.saved.items))
        if len(audience.ids) * topk > MOST_LISTED:
            raise SettingsError(
                f"One call lists at most {MOST_LISTED:,} items. Ask for fewer users at a time."
            )
        if self.settings.get("objective") == "rating" and not self._list_weight:
            self._warn_if("rating", "Lists from this rating model are poor. Train with --objective=ranking.")
        vectors, basis = self._vectors(audience)
        items, scores = self._best(self._for_lists(vectors), audience, topk, allowed, excluded)
        owners, places = items.nonzero()
        items = items[owners, places]
        columns = {
            USER: np.array(audience.ids, object)[owners],
            "rank": places + 1,
            ITEM: self.saved.items.tokens[items],
            "score": scores[owners, places],
            "basis": LABELS[basis[owners], self.saved.item_basis[items]],
            **self.saved.titles(items),
        }
        return _answer(columns, audience)

    def explain(self, users: Any, history: Any = None, options: ReadOptions = NO_OPTIONS) -> pd.DataFrame:
        """The source items that PTUPCDR's encoder read for each user, heaviest first."""
        audience, catalogue = self._audience(users, history, None, options), self.saved.catalogue
        owners, items, weights = self._embedder.attention(audience.cohort())
        if unexplained := sorted(set(range(len(audience.ids))) - set(owners.tolist())):
            first = audience.ids[unexplained[0]]
            logger.warning(f"Users with no source history: {len(unexplained):,}, such as '{first}'.")
        order = np.lexsort((-weights, owners))
        owners, items = owners[order], items[order]
        columns = {
            USER: np.array(audience.ids, object)[owners],
            "domain": np.array([shelf.name for shelf in catalogue.shelves], object)[
                catalogue.shelf_of(items)
            ],
            ITEM: catalogue.tokens[items],
            **self.saved.titles(items, "source_titles"),
            "weight": weights[order],
        }
        return _answer(columns, audience)

    def vectors(self) -> tuple[pa.Table, pa.Table]:
        """Users and items with a `vector` each, whose inner product is `recommend`'s score.

        The user with a null id is the fallback for unknown users.
        """
        saved = self.saved
        users = {
            USER: pa.concat_arrays([pa.nulls(1, pa.large_string()), saved.users.ids]),
            "vector": _vector_column(self._for_lists(saved.user_vectors)),
            "basis": LABELS[saved.user_basis, RATED],
        }
        known = np.flatnonzero(saved.item_basis)
        items = {ITEM: saved.items.ids.take(known - 1), "vector": _vector_column(self._listed_items[known])}
        return pa.table(users), pa.table(items)

    def _warn_if(self, objective: str, text: str) -> None:
        if self.settings.get("objective") == objective and not self._has_warned:
            logger.warning(text)
            self._has_warned = True

    def _audience(self, users: Any, history: Any, target_history: Any, options: ReadOptions) -> Audience:
        ids = list(dict.fromkeys(read_ids(_ids_or_table(users, self.saved.users), USER, options)))
        return Audience(self.saved, ids, history, target_history, options)

    def _vectors(self, audience: Audience) -> tuple[np.ndarray, np.ndarray]:
        vectors, basis = self.saved.user_vectors[audience.numbers], self.saved.user_basis[audience.numbers]
        for index, cohort in audience.changed():
            vectors[index], basis[index] = self._embedder(cohort)
        return vectors, basis

    def _on_scale(self, scores: np.ndarray) -> np.ndarray:
        limits = self.saved.description["rating_range"]
        return scores.clip(*limits) if limits else scores

    @cached_property
    def _embedder(self) -> "Embedder":
        from recbole_cdr_plugin.serving.embedders import load_embedder

        return load_embedder(self.saved)

    @cached_property
    def _index(self) -> "ItemIndex":
        return self._index_of(self.saved.item_basis != UNTRAINED)

    @cached_property
    def _list_weight(self) -> float:
        weights = self.saved.weights()
        return float(weights["list_weight"] / weights["scale"][1]) if "scale" in weights else 0.0

    def _for_lists(self, users: np.ndarray) -> np.ndarray:
        """A rating model lists by log popularity plus a weight times the predicted rating."""
        if not self._list_weight:
            return users
        return np.column_stack([self._list_weight * users, np.ones(len(users), np.float32)])

    @cached_property
    def _listed_items(self) -> np.ndarray:
        if not self._list_weight:
            return self.saved.item_vectors
        popularity = np.log1p(self.saved.target.column_counts, dtype=np.float32)
        return np.column_stack([self.saved.item_vectors, popularity])

    def _best(
        self, vectors: np.ndarray, audience: Audience, topk: int, allowed: Any, excluded: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        kept, barred, own = self.saved.item_basis != UNTRAINED, audience.owned(), None
        for listed, name in (excluded, "excluded"), (allowed, "allowed"):
            if listed is None:
                continue
            found = self._filter(listed, name, audience)
            if not isinstance(found, Rows):
                kept &= found == (name == "allowed")
            elif name == "excluded":
                barred = barred.followed_by(found)
            else:
                own = found
        if own is None:
            is_whole = allowed is None and excluded is None
            return (self._index if is_whole else self._index_of(kept)).best(vectors, barred, topk)
        own = own.where(kept[own.columns] & ~np.isin(own.pairs, barred.pairs))
        scores = np.einsum("ij,ij->i", vectors[own.owners], self._listed_items[own.columns])
        order = np.lexsort((own.columns, -scores, own.owners))
        best = Rows(own.starts, own.columns[order], scores[order], own.n_columns)
        best = best.where(best.positions < topk)
        return best.padded(best.columns, topk), best.padded(best.values, topk)

    def _filter(self, listed: Any, name: str, audience: Audience) -> Rows | np.ndarray:
        """Each user's items if the table has a user column, or else a mask of items for everyone."""
        listed, table = _ids_or_table(listed, self.saved.items), None
        if is_path(listed) or hasattr(listed, "columns"):
            table = read_table(listed, [ITEM], [USER], audience.options)
        ids = read_ids(listed, ITEM, audience.options) if table is None else table[ITEM]
        items = self.saved.items.encode(ids)
        if missing := np.count_nonzero(items == 0):
            logger.warning(f"{missing:,} of the {len(items):,} {name} items are unknown to the model.")
        if table is None or USER not in table.column_names:
            return np.bincount(items, minlength=len(self.saved.items)) > 0
        owners = audience.places(table[USER].to_pylist())
        shape, kept = (len(audience.ids), len(self.saved.items)), owners >= 0
        return Rows.from_entries(owners[kept], items[kept], np.ones(kept.sum()), shape)

    def _index_of(self, kept: np.ndarray) -> "ItemIndex":
        from recbole_cdr_plugin.solvers.topk import ItemIndex

        typical = self.saved.user_vectors[:: 1 + len(self.saved.users) // 4096]
        return ItemIndex(self._listed_items, np.flatnonzero(kept), self._for_lists(typical))


def _ids_or_table(given: Any, known: Vocabulary) -> Any:
    """One id becomes a list. Text that is no known id, and is or looks like a file's name, stays."""
    if isinstance(given, str):
        is_file = os.path.isfile(given) or given.lower().endswith(TABLE_SUFFIXES)
        return given if is_file and not known.encode([given]).any() else [given]
    return [given] if isinstance(given, int | np.integer) else given


def _answer(columns: dict[str, Any], audience: Audience) -> pd.DataFrame:
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["unknown_history_items"] = audience.unknown_items
    return frame


def _vector_column(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
