"""The answers that are the same for everyone. Like Bias, they are factor models with no factors."""

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.estimators.factorization import Factorization
from recbole_cdr_plugin.factors.model import UserEmbedding
from recbole_cdr_plugin.fitting.context import Context


class Popularity(Factorization):
    """Items by their number of training interactions. RecBole's Pop counts batches."""

    def fades(self, context: Context) -> bool:
        return False

    def basis(self, histories: Histories) -> np.ndarray:
        return np.full(len(histories), Basis.same_for_all, np.uint8)


class Trending(Popularity):
    """Popularity in which old interactions fade, with the half-life that predicted earlier periods best."""

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        if train.target.times is None:
            raise DataError("Trending needs the target's times. Without them, use Popularity.")
        super().fit(train, valid, context)

    def fades(self, context: Context) -> bool:
        return True


class Mean(Popularity):
    """The mean of the target's training ratings, for every pair."""

    def _fit_stages(
        self, train: Histories, valid: HeldOut | None, context: Context, is_last: bool = True
    ) -> None:
        self.target.count(train.target)

    def _refit_stages(self, train: Histories, context: Context) -> None:
        self.target.count(train.target)

    def user_embeddings(self, histories: Histories) -> UserEmbedding:
        return self.target.baseline(len(histories))
