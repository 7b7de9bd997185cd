"""Choices made on validation users, whose verdict counts only as far as it is clear."""

from collections.abc import Callable

import numpy as np

from recbole_cdr_plugin.trainer.scoring import evidence

Gains = Callable[[float], np.ndarray]  # of each validation user, at a candidate value
SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0, 1.25])  # the last lets the mean reach 1
SHARE_SPREAD = 0.25


def weighed_choice(candidates: np.ndarray, prior: np.ndarray, gains: Gains) -> float:
    """The candidates' mean, each weighed by its prior and by how likely it is to be no worse than the best.

    Among a few hundred users the best candidate is mostly luck, and does worse than this.
    """
    found = [gains(float(candidate)) for candidate in candidates]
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
