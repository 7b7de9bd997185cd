"""A model's answers reduced to sums per user and per item popularity, from which metrics can be rebuilt."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from recbole_cdr_plugin.benchmark.labels import PER_USER

if TYPE_CHECKING:
    from recbole_cdr_plugin.scoring.outcome import Outcome


def from_sums(metric: str, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(sums / weights) if metric == "rmse" else sums / weights


def summed(
    outcome: "Outcome", metrics: Iterable[str], histories: np.ndarray, item_counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Errors weigh a user by their rows, and list metrics weigh users equally, as RecBole does.

    A list has no quality per item, so by popularity each list metric counts the rows that are listed.
    """
    held_out, is_rating = outcome.held_out, outcome.predictions is not None
    popularity, bins = np.unique(item_counts[held_out.items], return_inverse=True)
    # A user's rows are alike, so they are summed and resampled together also where each is a case.
    users = np.arange(held_out.shape[0]) if outcome.users is None else outcome.users
    arrays = {
        "user.size": histories,
        "user.weight": held_out.counts if is_rating else np.bincount(users),
        "item.size": popularity,
        "item.weight": np.bincount(bins),
    }
    ranks = np.zeros(0) if is_rating else outcome.ranks
    for metric in metrics:
        name, _, cut = metric.partition("@")
        if name not in PER_USER:
            continue
        if is_rating:
            errors = np.abs(np.asarray(outcome.predictions, float) - held_out.values)
            by_row = errors**2 if name == "rmse" else errors
            by_user = np.bincount(held_out.users, by_row, held_out.shape[0])
        else:
            by_row = (ranks > 0) & (ranks <= int(cut))
            by_user = np.bincount(users, _list_scores(name, outcome.hits[:, : int(cut)], held_out.counts))
        arrays |= {f"user.{metric}": by_user, f"item.{metric}": np.bincount(bins, by_row)}
    return arrays


def _list_scores(name: str, hits: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    places = np.arange(1, hits.shape[1] + 1)
    discounts, reachable = 1 / np.log2(places + 1), np.minimum(relevant, len(places))
    return {
        "ndcg": hits @ discounts / discounts.cumsum()[reachable - 1],
        "recall": hits.sum(1) / relevant,
        "precision": hits.mean(1),
        "hit": hits.max(1),
        "mrr": (hits / places).max(1),
        "map": (hits * hits.cumsum(1) / places).sum(1) / reachable,
    }[name].astype(float)
