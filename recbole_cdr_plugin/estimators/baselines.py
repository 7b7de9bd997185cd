"""The answers that are the same for everyone. Like Bias, they are factor models with no factors."""

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.estimators.factorization import Factorization
from recbole_cdr_plugin.factors.model import UserEmbedding
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.fitting.trend import best_half_life


class Popularity(Factorization):
    """Items by their number of training interactions. RecBole's Pop counts batches."""

    half_lives = np.inf

    def basis(self, histories: Histories) -> np.ndarray:
        return np.full(len(histories), Basis.same_for_all, np.uint8)


class Trending(Popularity):
    """Popularity in which old interactions fade, with the half-life that predicted earlier periods best."""

    def _choose_half_life(self, train: Histories, context: Context) -> None:
        if train.target.times is None:
            raise DataError("Trending needs the target's times. Without them, use Popularity.")
        self.half_life = best_half_life(train.target)
        context.chosen |= {"half_life": self.half_life} if np.isfinite(self.half_life) else {}

    def refit(self, train: Histories, context: Context) -> None:
        self._choose_half_life(train, context)
        super().refit(train, context)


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
