"""Implicit ALS on both domains side by side (Hu, Koren and Volinsky, 2008): the baseline to beat."""

import numpy as np

from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.crossrank.factors import Factors, fit_factors
from recbole_cdr_plugin.crossrank.rows import JointRows, Layout
from recbole_cdr_plugin.crossrank.state import from_arrays, to_arrays
from recbole_cdr_plugin.estimators.estimator import Estimator, State
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.kernels.collectives import combined
from recbole_cdr_plugin.scoring.inner_product import InnerProductScorer


class ALS(Estimator):
    """A user without interactions gets the mean user's list."""

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        self.layout = Layout.fit(train, self.schema, has_times=False)
        with context.stage("factors") as stage:
            shard = self.layout.shard(train)
            confidences = self._confidences(shard.rows)
            sizes = self.config.embedding_size, self.config.als_sweeps
            self.factors = fit_factors(shard, confidences, *sizes, stage.random)
            total = self.factors.fold_in(shard.rows, confidences).sum(axis=0, dtype=float)
            self.mean_user = (combined(total) / len(train)).astype(np.float32)

    def _confidences(self, rows: JointRows) -> np.ndarray:
        return (1 + self.config.confidence * rows.strengths).astype(np.float32)

    def embed(self, histories: Histories) -> np.ndarray:
        rows = self.layout.join(histories)
        users = self.factors.fold_in(rows, self._confidences(rows))
        return np.where(rows.lengths[:, None] > 0, users, self.mean_user)

    def scorer(self) -> InnerProductScorer:
        return InnerProductScorer(lambda: self, self.factors.embeddings[: self.schema.n_items])

    def state(self) -> State:
        return to_arrays(self.layout) | to_arrays(self.factors) | {"mean_user": self.mean_user}

    def load_state(self, state: State) -> None:
        self.layout, self.factors = from_arrays(Layout, state), from_arrays(Factors, state)
        self.mean_user = state["mean_user"]
