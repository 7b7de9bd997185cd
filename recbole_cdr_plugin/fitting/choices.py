"""Choices made on validation users, whose verdict counts only as far as it is clear."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.kernels.topk import ItemIndex
from recbole_cdr_plugin.scoring.inner_product import pair_products
from recbole_cdr_plugin.scoring.outcome import Outcome

Gains = Callable[[float], np.ndarray]  # of each validation user, at a candidate value
SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0, 1.25])  # the last lets the mean reach 1
SHARE_SPREAD = 0.25


class ListJudge:
    """Gives users' gains from lists over fixed item vectors, for any vectors of theirs."""

    def __init__(self, item_vectors: Tensor, length: int = 30) -> None:
        """Lists longer than a served one have more hits and less noise."""
        self.item_vectors, self.length = item_vectors.cpu().numpy(), length
        self.index: ItemIndex | None = None

    def __call__(self, user_vectors: Tensor, held_out: Interactions, excluded: Interactions) -> np.ndarray:
        users = user_vectors.cpu().numpy()
        self.index = self.index or ItemIndex(self.item_vectors, np.arange(1, len(self.item_vectors)), users)
        return Outcome(held_out, lists=self.index.best(users, excluded, self.length)[0]).gains


def rating_gains(user_vectors: Tensor, item_vectors: Tensor, held_out: Interactions) -> np.ndarray:
    tables = user_vectors.cpu().numpy(), item_vectors.cpu().numpy()
    return Outcome(held_out, pair_products(*tables, held_out.users, held_out.items)).gains


def evidence(gains: np.ndarray) -> float:
    """The mean of users' gains, in standard errors."""
    spread = gains.std(ddof=1) if len(gains) > 1 else 0
    return float(gains.mean() / spread * len(gains) ** 0.5) if spread else 0.0


def weighed_choice(candidates: np.ndarray, prior: np.ndarray, gains: Gains) -> float:
    """The candidates' mean, each weighed by its prior and by how likely it is to be no worse than the best.

    Among a few hundred users the best candidate is mostly luck, and does worse than this.
    """
    # The likeliest goes first, since a ListJudge tunes its index to the first vectors that it is given.
    by_place = {place: gains(float(candidates[place])) for place in np.argsort(-prior, kind="stable")}
    found = [by_place[place] for place in sorted(by_place)]
    best = max(found, key=np.mean)
    shortfalls = np.array([evidence(best - own) for own in found])
    return float(np.average(candidates, weights=prior * np.exp(-(shortfalls**2) / 2)))


def transfer_share(n_users: int, users_for_half: int, gains: Gains | None) -> float:
    """How much to keep of what `n_users` shared users taught. With none, a model is its baseline."""
    expected = n_users**2 / (n_users**2 + users_for_half**2)
    if gains is None:
        return expected
    prior = np.exp(-(((SHARES - expected) / SHARE_SPREAD) ** 2) / 2)
    return min(1.0, weighed_choice(SHARES, prior, gains))
