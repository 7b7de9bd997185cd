"""The scorer of every model that ends in one vector for each user and each item."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.scoring.scorer import Lists, Scorer

PAIRS_AT_ONCE = 2**16
USERS_WORTH_AN_INDEX = 256  # for fewer, searching the whole index beats building one of the allowed items


@dataclass
class InnerProductScorer(Scorer):
    """`estimator` gives the model that embeds users. It is not called for those in `user_vectors`.

    A rating model's lists go by `log_popularity` plus `list_weight` times the predicted rating.
    """

    estimator: Callable[[], Any]
    item_vectors: np.ndarray
    user_vectors: np.ndarray | None = None
    user_basis: np.ndarray | None = None
    rating_range: np.ndarray | None = None
    list_weight: np.ndarray | None = None
    log_popularity: np.ndarray | None = None

    @property
    def takes_histories(self) -> bool:
        return self._estimator.takes_histories

    def arrays(self, known: Histories) -> dict[str, np.ndarray]:
        """What builds this scorer again, so that it answers for the `known` users without the estimator."""
        own = {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}
        own |= {"user_vectors": self._embedded(known), "user_basis": self.basis(known)}
        return {name: value for name, value in own.items() if isinstance(value, np.ndarray)}

    def scores(self, histories: Histories) -> np.ndarray:
        return self._embedded(histories) @ self.item_vectors.T

    def predict(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = pair_products(self._embedded(histories), self.item_vectors, users, items)
        return scores if self.rating_range is None else scores.clip(*self.rating_range)

    def list_scores(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return pair_products(*self.vectors(histories), users, items)

    def top_k(self, histories: Histories, k: int, excluded: Interactions, allowed: np.ndarray) -> Lists:
        from recbole_cdr_plugin.kernels.topk import ItemIndex

        users, items = self.vectors(histories)
        if self.user_vectors is None or len(users) > USERS_WORTH_AN_INDEX:
            return ItemIndex(items, np.flatnonzero(allowed), users).best(users, excluded, k)
        return self._index.best(users, excluded, k, allowed)

    def basis(self, histories: Histories) -> np.ndarray:
        return self._looked_up(self.user_basis, histories, "basis")

    def attention(self, histories: Histories) -> Interactions:
        return self._estimator.attention(histories)

    def vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        return self._for_lists(self._embedded(histories)), self._listed_items

    def _embedded(self, histories: Histories) -> np.ndarray:
        return self._looked_up(self.user_vectors, histories, "embed")

    def _looked_up(self, table: np.ndarray | None, histories: Histories, method: str) -> np.ndarray:
        if table is None:
            return getattr(self._estimator, method)(histories)
        found, new = table[histories.users], np.flatnonzero(histories.are_new)
        if len(new):
            part = histories if len(new) == len(histories) else histories.take(new)
            found[new] = getattr(self._estimator, method)(part)
        return found

    def _for_lists(self, users: np.ndarray) -> np.ndarray:
        if self.list_weight is None:
            return users
        return np.column_stack([self.list_weight * users, np.ones(len(users), np.float32)])

    @cached_property
    def _listed_items(self) -> np.ndarray:
        if self.log_popularity is None:
            return self.item_vectors
        return np.column_stack([self.item_vectors, self.log_popularity])

    @cached_property
    def _estimator(self) -> Any:
        return self.estimator()

    @cached_property
    def _index(self) -> Any:
        from recbole_cdr_plugin.kernels.topk import ItemIndex

        assert self.user_vectors is not None
        typical = self._for_lists(self.user_vectors[:: 1 + len(self.user_vectors) // 4096])
        return ItemIndex(self._listed_items, np.arange(1, len(self.item_vectors)), typical)


def pair_products(left: np.ndarray, right: np.ndarray, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    products = np.empty(len(users), np.float32)
    for first in range(0, len(users), PAIRS_AT_ONCE):
        part = slice(first, first + PAIRS_AT_ONCE)
        products[part] = np.einsum("ij,ij->i", left[users[part]], right[items[part]])
    return products
