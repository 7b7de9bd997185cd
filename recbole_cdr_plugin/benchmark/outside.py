"""Another tool's lists or predictions, as a model that can be evaluated like ours."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import ITEM, RATING, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.estimators.estimator import Estimator
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.scoring.scorer import Lists, best_of
from recbole_cdr_plugin.settings.base import ModelConfig, setting
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import NO_OPTIONS, read_table


def read_answers(lists: Any, predictions: Any, options: ReadOptions = NO_OPTIONS) -> pa.Table:
    """Ids and, as the rating, the prediction or minus the rank."""
    if lists is None:
        return read_table(
            predictions, [USER, ITEM, RATING], options=replace(options, rating_column="prediction")
        )
    table = read_table(lists, [USER, ITEM, RATING], options=replace(options, rating_column="rank"))
    return table.set_column(table.column_names.index(RATING), RATING, pc.negate(table[RATING]))


class Outside(Estimator):
    """Lists are taken as they are: nothing is left out of them, and a user who has none gets no hit."""

    objectives = ("rating", "ranking")
    is_validated = False

    class Config(ModelConfig):  # type: ignore[no-redef]
        lists: str | None = setting(None, "A file of user_id, rank and item_id.")
        predictions: str | None = setting(None, "A file of user_id, item_id and prediction.")

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        self.take_answers(
            read_answers(self.config.lists, self.config.predictions), self.config.lists is not None
        )

    def refit(self, train: Histories, context: Context) -> None:
        """There is nothing to learn."""

    def take_answers(self, table: pa.Table, are_lists: bool) -> None:
        users, items = self.schema.users.encode(table[USER]), self.schema.target.items.encode(table[ITEM])
        if not (users.any() and items.any()):
            raise DataError("The answers name none of the test's users, or none of its items.")
        kept, shape = users > 0, (self.schema.n_users, self.schema.n_items)
        values = table[RATING].to_numpy()[kept]
        answers = Interactions.from_entries(users[kept], items[kept], values, shape, keep_repeats=True)
        # An item that training lacks keeps its place in a list, as number 0.
        is_first = np.isin(np.arange(len(answers)), np.unique(answers.pairs, return_index=True)[1])
        self._answers, self._are_lists = answers.where(is_first | (answers.items == 0)), are_lists

    def predict(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        answers = self._answers.take(histories.users)
        places = answers.places_of(users, items)
        is_given = places >= 0
        if not (self._are_lists or is_given.all()):
            raise DataError(
                f"{np.count_nonzero(~is_given):,} of the {len(places):,} test rows have no prediction."
            )
        return np.append(answers.values, np.float32(-np.inf))[places]

    def top_k(self, histories: Histories, k: int, excluded: Interactions, allowed: np.ndarray) -> Lists:
        return best_of(self._answers.take(histories.users), k)

    def described_items(self) -> np.ndarray:
        return np.arange(self.schema.n_items) > 0
