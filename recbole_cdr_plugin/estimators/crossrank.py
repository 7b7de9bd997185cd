"""CrossRank as an estimator. The algorithm is in the package `crossrank`."""

import numpy as np

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank.batches import map_batches
from recbole_cdr_plugin.crossrank.examples import COLD, NO_HISTORY, WARM
from recbole_cdr_plugin.crossrank.model import Model
from recbole_cdr_plugin.crossrank.state import from_arrays, to_arrays
from recbole_cdr_plugin.crossrank.trainer import Trainer
from recbole_cdr_plugin.estimators.estimator import Estimator, State
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.scoring.scorer import Lists
from recbole_cdr_plugin.settings.crossrank import CrossRankConfig

USERS_EMBEDDED_AT_ONCE = 4096


class CrossRank(Estimator):
    """Scores an item by several paths, which a meta network weighs for each user.

    `fit` learns nothing from `valid`, so the validation figure is a fair one. `refit` adds it as a last fold.
    """

    Config = CrossRankConfig
    vectors_note = "These vectors are CrossRank's factors, which are one of its paths. Its lists are better."
    model: Model
    _pending: tuple[Trainer, HeldOut] | None = None

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        trainer = Trainer(self.config, self.schema, train, context.predicts_future)
        trainer.add_folds(train, trainer.budget.n_folds - (valid is not None), context)
        is_refit_certain = valid is not None and context.predicts_future
        self.model = trainer.fit(train, context, is_brief=is_refit_certain)
        self._pending = None if valid is None else (trainer, valid)

    def refit(self, train: Histories, context: Context) -> None:
        if self._pending is None:
            return self.fit(train, None, context)
        (trainer, valid), self._pending = self._pending, None
        with context.stage("last fold") as stage:
            trainer.add_examples(self.model.paths, valid, stage.random)
        del self.model  # to free its memory for the next
        if trainer.budget.n_late_folds:
            trainer.add_folds(train, trainer.budget.n_late_folds, context, "late ")
        self.model = trainer.fit(train, context, "final ")

    def scores(self, histories: Histories) -> np.ndarray:
        return self.model.scores(histories)

    def predict(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        order = np.argsort(users, kind="stable")
        shape = len(histories), self.schema.n_items
        pairs = Interactions.from_grouped(users[order], items[order], np.ones(len(order)), shape)
        predictions = np.empty(len(order), np.float32)
        predictions[order] = self.model.pair_scores(histories, pairs)
        return predictions

    def top_k(self, histories: Histories, k: int, excluded: Interactions, allowed: np.ndarray) -> Lists:
        return self.model.top_k(histories, k, excluded, allowed)

    def basis(self, histories: Histories) -> np.ndarray:
        is_warm = self.schema.owned(histories).counts > 0
        kinds = np.where(is_warm, WARM, np.where(histories.source.counts > 0, COLD, NO_HISTORY))
        with_history = np.where(self.model.ranker.trust[kinds] > 0, Basis.paths, Basis.same_for_all)
        return np.where(kinds == NO_HISTORY, Basis.fallback_user, with_history).astype(np.uint8)

    def vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        paths = self.model.paths

        def embed(users: np.ndarray) -> np.ndarray:
            return paths.embeddings.factors.fold_in(paths.rows_of(histories, users))[0]

        users = np.vstack(map_batches(embed, np.arange(len(histories)), USERS_EMBEDDED_AT_ONCE))
        is_empty = ~users.any(axis=1)
        users[is_empty] = users.mean(axis=0)  # the mean user's products go by popularity
        return users, paths.embeddings.wide_items

    def described_items(self) -> np.ndarray:
        return self.model.paths.is_described

    def with_items(self, content: ItemContent) -> tuple[State, np.ndarray]:
        model = self.model.with_items(content)
        return to_arrays(model), model.paths.is_described[self.schema.n_items :]

    def state(self) -> State:
        return to_arrays(self.model)

    def load_state(self, state: State) -> None:
        self.model = from_arrays(Model, state)
