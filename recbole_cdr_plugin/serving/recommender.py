"""A trained model, asked and answering in the user's own ids."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_cdr_plugin.core.atomic import ITEM, USER
from recbole_cdr_plugin.core.errors import SavedModelError, SettingsError
from recbole_cdr_plugin.core.histories import Basis, Histories, ItemBasis
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.scoring.median import as_medians
from recbole_cdr_plugin.scoring.scorer import Lists, best_of
from recbole_cdr_plugin.serving.because import because
from recbole_cdr_plugin.serving.loading import load_scorer
from recbole_cdr_plugin.serving.request import Request, ids_or_table
from recbole_cdr_plugin.serving.saved import load_snapshot
from recbole_cdr_plugin.serving.scales import TrainedOn
from recbole_cdr_plugin.serving.snapshot import Snapshot
from recbole_cdr_plugin.serving.spreading import top_k_on_cluster
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import NO_OPTIONS, read_ids, read_table

logger = logging.getLogger("recbole_cdr_plugin")
MOST_LISTED = 200_000_000  # about 14 GB while the answer is built


def _label(user: Basis, item: ItemBasis) -> str:
    if item == ItemBasis.untrained:
        return "fallback_user_and_item" if user == Basis.fallback_user else "fallback_item"
    return f"{user.name}+item_attributes" if item == ItemBasis.attributes else user.name


LABELS = np.array([[_label(user, item) for item in ItemBasis] for user in Basis], object)


class Recommender:
    """A saved model in memory. It needs no file once loaded, and can be pickled or forked.

    Below, a table is a DataFrame or a path. `history` holds source rows (user_id, item_id, rating and
    perhaps timestamp), as a mapping by domain if there are several sources; `target_history` holds
    target rows. Both add to what training knew, for one call. `options` say how files are read.
    Each answer counts the histories' unknown items in `attrs["unknown_history_items"]`.

    Args:
        folder: What `train` wrote.
        model: For a model that is not the plugin's: its class or `module:Class`, or a stock model's name.

    Raises:
        CdrError: If the folder holds no whole model, or needs code that `model` does not name.
    """

    def __init__(self, folder: str | Path | Snapshot, model: str | type | None = None) -> None:
        self.saved = folder if isinstance(folder, Snapshot) else load_snapshot(Path(folder).expanduser())
        self.settings, self.schema, self._model = self.saved.settings, self.saved.schema, model
        self._item_basis, self._scorer = self.saved.arrays["item_basis"], load_scorer(self.saved, model)
        self._has_warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (Snapshot(self.saved.description, self.saved.arrays), self._model)

    def predict(
        self, pairs: Any, history: Any = None, target_history: Any = None, options: ReadOptions = NO_OPTIONS
    ) -> pd.DataFrame:
        """Predict ratings. A ranking model gives its scores.

        Args:
            pairs: A table with user_id and item_id.

        Returns:
            user_id, item_id, prediction and basis of each pair, in order.

        Raises:
            CdrError: If a table cannot be read, or a history is on another scale or clock than training's.
        """
        if self.settings["objective"] == "ranking":
            self._warn("A ranking model gives scores, not ratings. For ratings, train without --objective.")
        table = read_table(pairs, [USER, ITEM], options=options)
        ids = table[USER].combine_chunks().dictionary_encode()
        request, histories = self._request(ids.dictionary.to_pylist(), history, target_history, options)
        users, items = ids.indices.to_numpy(), self.schema.target.items.encode(table[ITEM])
        columns = {
            ITEM: table[ITEM].to_numpy(),
            "prediction": as_medians(
                self._scorer.predict(histories, users, items), self.saved.group("medians")
            ),
            "basis": LABELS[self._scorer.basis(histories)[users], self._item_basis[items]],
        }
        return _answer(request, users, columns)

    def recommend(
        self,
        users: Any,
        topk: int = 10,
        history: Any = None,
        target_history: Any = None,
        allowed: Any = None,
        excluded: Any = None,
        options: ReadOptions = NO_OPTIONS,
        reasons: int = 0,
        scheduler: str | None = None,
    ) -> pd.DataFrame:
        """List each distinct user's best items, less those they have.

        Args:
            users: One id, a list of ids or a table.
            topk: The most items in a list.
            allowed: The only items that may be listed, as ids or a table; by user if it has users.
            excluded: Items that may not be listed, likewise.
            reasons: How many history items to name for each listed one.
            scheduler: The address of a Dask scheduler whose workers make the lists.

        Returns:
            user_id, rank, item_id, score and basis, and title if training had titles. With `reasons` also
            because: the ids whose removal lowers the score most, joined by "|", or "trending".

        Raises:
            CdrError: As `predict` does, and if users times topk is above 200 million.
        """
        _check_whole("topk", topk, 1)
        _check_whole("reasons", reasons, 0)
        if reasons:
            self._check_takes_histories("give reasons")
        if self.settings["objective"] == "rating" and "scorer.list_weight" not in self.saved.arrays:
            self._warn(
                "This model lists by predicted rating alone, which is poor. Train with --objective=ranking."
            )
        request, histories = self._request(self._ids(users, options), history, target_history, options)
        topk = min(topk, self.schema.n_items)
        if len(request.ids) * topk > MOST_LISTED:
            raise SettingsError(
                f"One call lists at most {MOST_LISTED:,} items. Ask for fewer users at a time."
            )
        lists_of = self._lister(request, topk, allowed, excluded)
        lists, scores = lists_of(histories, scheduler)
        rows, places = lists.nonzero()
        items, target = lists[rows, places], self.schema.target
        columns = {
            "rank": places + 1,
            ITEM: target.items.tokens[items],
            "score": scores[rows, places],
            "basis": LABELS[self._scorer.basis(histories)[rows], self._item_basis[items]],
            **({"title": target.titles.tokens[items]} if target.titles else {}),
        }
        if reasons:
            columns["because"] = because(self._scorer, self.schema, histories, lists, lists_of, reasons)
        return _answer(request, rows, columns)

    def with_items(self, items: Any, options: ReadOptions = NO_OPTIONS) -> "Recommender":
        """A copy of this model that can also list new items, by their content.

        Args:
            items: A table with item_id and the fields of the target's `.item` file.

        Raises:
            CdrError: If the table cannot be read, or the model reads no content.
        """
        from recbole_cdr_plugin.serving.new_items import with_new_items

        return Recommender(with_new_items(self.saved, self._scorer, items, options), self._model)

    def _lister(self, request: Request, topk: int, allowed: Any, excluded: Any) -> Callable[..., Lists]:
        """What makes the request's lists, under its filters, from a history for each of its users."""
        listable, barred = self._item_basis != ItemBasis.untrained, request.owned
        if excluded is not None:
            found = request.items_of(excluded, "excluded")
            if isinstance(found, Interactions):
                barred = barred.followed_by(found)
            else:
                listable &= ~found
        found = listable if allowed is None else request.items_of(allowed, "allowed")

        def lists_of(histories: Histories, scheduler: str | None = None) -> Lists:
            if not isinstance(found, Interactions):
                top_k = partial(top_k_on_cluster, scheduler, self) if scheduler else self._scorer.top_k
                return top_k(histories, topk, barred, listable & found)
            if scheduler:
                raise SettingsError(
                    "With allowed items for each user there is no search to spread. Drop scheduler."
                )
            own = found.where(listable[found.items] & ~barred.has(found))
            return best_of(
                replace(own, values=self._scorer.list_scores(histories, own.users, own.items)), topk
            )

        return lists_of

    def explain(self, users: Any, history: Any = None, options: ReadOptions = NO_OPTIONS) -> pd.DataFrame:
        """Show which source items PTUPCDR's encoder read.

        Args:
            users: One id, a list of ids or a table.

        Returns:
            user_id, domain, item_id, title if training had titles, and weight; each user's heaviest first.

        Raises:
            CdrError: As `predict` does, and for a model without attention.
        """
        request, histories = self._request(self._ids(users, options), history, None, options)
        read, sources = self._scorer.attention(histories), self.schema.sources
        if unexplained := [request.ids[row] for row in np.flatnonzero(read.counts == 0)]:
            logger.warning(f"{len(unexplained):,} users have no source history, such as '{unexplained[0]}'.")
        order = np.lexsort((-read.values, read.users))
        items = read.items[order]
        columns = {
            "domain": np.array([source.name for source in sources], object)[self.schema.source_of(items)],
            ITEM: self.schema.source_ids[items],
        }
        if any(source.titles for source in sources):
            columns["title"] = self.schema.source_titles[items]
        return _answer(request, read.users[order], columns | {"weight": read.values[order]})

    def vectors(self) -> tuple[pa.Table, pa.Table]:
        """The users and the items with a `vector` each, whose inner product is `recommend`'s score.

        The user with a null id is the fallback for unknown users. CrossRank's vectors are one of its paths.

        Raises:
            CdrError: If the model has no vectors.
        """
        known, listable = self.schema.relevant(self.saved.known), np.flatnonzero(self._item_basis)
        user_vectors, item_vectors = self._scorer.vectors(known)
        if self._scorer.vectors_note:
            logger.warning(self._scorer.vectors_note)
        users = {
            USER: pa.concat_arrays([pa.nulls(1, pa.large_string()), self.schema.users.ids]),
            "vector": _vector_column(user_vectors),
            "basis": LABELS[self._scorer.basis(known), ItemBasis.interactions],
        }
        items = {
            ITEM: self.schema.target.items.ids.take(listable - 1),
            "vector": _vector_column(item_vectors[listable]),
        }
        return pa.table(users), pa.table(items)

    def warm_up(self) -> None:
        """Load and compile now what the first calls would."""
        self.recommend([""], excluded=[])
        # A model may take no history, and without its code a user's own still serves known users.
        with suppress(SavedModelError):
            if getattr(self._scorer, "takes_histories", True):
                self._warm_up_histories()

    def _warm_up_histories(self) -> None:
        known = self.saved.known
        for trained_on in self._trained_on.values():
            trained_on.prepare()
        some = known.take(np.array([np.argmax(known.source.counts > 0), np.argmax(known.target.counts > 0)]))
        histories = self.schema.relevant(replace(some, new_source=True, new_target=True))
        self._scorer.top_k(histories, 1, self.schema.owned(some), self._item_basis != ItemBasis.untrained)

    def _check_takes_histories(self, purpose: str) -> None:
        if not getattr(self._scorer, "takes_histories", True):
            raise SettingsError(
                f"{self.settings['model']} knows only its training rows, and cannot {purpose}."
            )

    def _warn(self, text: str) -> None:
        if not self._has_warned:
            logger.warning(text)
        self._has_warned = True

    def _ids(self, users: Any, options: ReadOptions) -> list[str]:
        return list(dict.fromkeys(read_ids(ids_or_table(users, self.schema.users), USER, options)))

    def _request(
        self, ids: list[str], history: Any, target_history: Any, options: ReadOptions
    ) -> tuple[Request, Histories]:
        """Also gives the histories as the scorer takes them."""
        request = Request(self.saved, ids, options)
        if history is not None or target_history is not None:
            self._check_takes_histories("take a history")
            request.add(history, target_history, self._trained_on)
        return request, self.schema.relevant(request.histories)

    @cached_property
    def _trained_on(self) -> dict[str, TrainedOn]:
        known, schema = self.saved.known, self.schema
        sources, is_alone = schema.source_of(known.source.items), len(schema.sources) == 1
        parts = {
            source.name: known.source if is_alone else known.source.where(sources == number)
            for number, source in enumerate(schema.sources)
        }
        parts[schema.target.name] = known.target
        return {name: TrainedOn(name, part) for name, part in parts.items()}


def _check_whole(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise SettingsError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _answer(request: Request, rows: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
    frame = pd.DataFrame({USER: np.array(request.ids, object)[rows], **columns}, copy=False)
    frame.attrs["unknown_history_items"] = request.unknown_items
    return frame


def _vector_column(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
