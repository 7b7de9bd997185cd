"""What can be said of an item, or of a history, by itself: how much, how lately, and by whom."""

from dataclasses import dataclass, replace

import numpy as np

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank.rows import JointRows, JointShard
from recbole_cdr_plugin.fitting.trend import best_half_life, faded
from recbole_cdr_plugin.kernels.collectives import combined, summed_by

HALF_LIVES = (0.004, 0.016, 0.06, 0.25)  # shares of the target's rows, each four times the last
LEAST_COUNT = 0.1  # keeps the logarithm of a faded count finite
LEAST_AGE = 0.004  # the same for an age
UNIFORM_SHARE = 0.1  # of the proposal; any item can be drawn
POPULAR_SHARE = 0.2

BASELINES = ("popularity", *(f"trend_{half_life}" for half_life in HALF_LIVES))
ITEM_FEATURES = (
    *BASELINES,
    *("shared_popularity", "is_new", "first_age", "last_age", "mean_age"),
    *("buyers_activity", "buyers_source_share", "buyers_earliness"),
)
HISTORY_FEATURES = (
    *("source_length", "target_length", "is_cold", "is_empty", "mean_popularity"),
    *("last_age", "mean_age", "recent_length", "earliness", "mean_item_age"),
)


@dataclass(frozen=True)
class Trends:
    """Counts and ages of the training rows."""

    features: np.ndarray  # target items by ITEM_FEATURES
    proposal: np.ndarray  # each target item's share of any user's proposal
    log_counts: np.ndarray  # of every column
    first_ages: np.ndarray  # of every column

    def with_items(self, count: int) -> "Trends":
        """With `count` more target items, which have no rows."""
        blank = dict.fromkeys(BASELINES, np.log(LEAST_COUNT)) | {
            "is_new": 1,
            "last_age": _log_age(np.ones(1))[0],
        }
        row = np.array([blank.get(name, 0) for name in ITEM_FEATURES], np.float32)
        features = np.vstack([self.features, np.tile(row, (count, 1))])
        return replace(self, features=features, proposal=_proposal(features[:, : len(BASELINES)]))

    def describe(self, rows: JointRows) -> np.ndarray:
        """Users by HISTORY_FEATURES."""
        lengths = np.maximum(rows.lengths, 1)

        def total(weights: np.ndarray) -> np.ndarray:
            return np.bincount(rows.users, weights, rows.n_users)

        in_target = total(rows.columns < rows.n_targets)
        last_ages = np.ones(rows.n_users, np.float32)
        np.minimum.at(last_ages, rows.users, rows.ages)
        features = {
            "source_length": np.log1p(rows.lengths - in_target),
            "target_length": np.log1p(in_target),
            "is_cold": in_target == 0,
            "is_empty": rows.lengths == 0,
            "mean_popularity": total(self.log_counts[rows.columns]) / lengths,
            "last_age": _log_age(last_ages),
            "mean_age": total(rows.ages) / lengths,
            "recent_length": np.log(total(rows.faded(HALF_LIVES[2])) + LEAST_COUNT),
            "earliness": _earliness(rows, self.first_ages),
            "mean_item_age": total(_log_age(self.first_ages[rows.columns])) / lengths,
        }
        return np.stack([features[name] for name in HISTORY_FEATURES], axis=1, dtype=np.float32)


def fit_trends(shard: JointShard) -> Trends:
    """Count the rows of each item, over all processes."""
    rows = shard.rows
    first_ages = np.zeros(rows.n_columns, np.float32)
    np.maximum.at(first_ages, rows.columns, rows.ages)
    features = _item_features(rows, combined(first_ages, "MAX"))
    table = np.stack([features[name] for name in ITEM_FEATURES], axis=1, dtype=np.float32)
    log_counts = np.log1p(shard.by_column.blocks.counts).astype(np.float32)
    return Trends(table, _proposal(table[:, : len(BASELINES)]), log_counts, first_ages)


def fit_bestsellers(target: Interactions, has_times: bool) -> np.ndarray:
    """The order of the model Trending, or without times of Popularity. A typical row's item scores zero."""
    half_life = best_half_life(target) if has_times else np.inf
    counts = (faded(target, half_life) if np.isfinite(half_life) else target).item_totals
    scores = np.log(counts + LEAST_COUNT)
    return (scores - np.average(scores, weights=counts)).astype(np.float32)


def _item_features(rows: JointRows, first_ages: np.ndarray) -> dict[str, np.ndarray]:
    of_target = (array[rows.is_target] for array in (rows.users, rows.columns, rows.strengths, rows.ages))
    users, items, strengths, ages = of_target
    lengths = np.maximum(rows.lengths, 1)

    def total(weights: np.ndarray) -> np.ndarray:
        return summed_by(items, weights, rows.n_targets)

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return total(values * weights) / np.maximum(total(weights), np.finfo(np.float32).tiny)

    recent = [strengths * np.exp2(ages / np.float32(-half_life)) for half_life in HALF_LIVES]
    counts = [total(weights) for weights in (strengths, *recent)]
    last_ages = np.ones(rows.n_targets, np.float32)
    np.minimum.at(last_ages, items, ages)
    source_shares = (rows.target_starts - rows.starts[:-1]) / lengths
    return {
        **{name: np.log(count + LEAST_COUNT) for name, count in zip(BASELINES, counts)},
        "shared_popularity": np.log1p(total(strengths * rows.is_shared[users])),
        "is_new": counts[0] == 0,
        "first_age": _log_age(first_ages[: rows.n_targets]),
        "last_age": _log_age(combined(last_ages, "MIN")),
        "mean_age": mean(ages, strengths),
        "buyers_activity": mean(np.log(lengths)[users], strengths),
        "buyers_source_share": mean(source_shares[users], strengths),
        "buyers_earliness": mean(_earliness(rows, first_ages)[users], recent[2]),
    }


def _proposal(log_counts: np.ndarray) -> np.ndarray:
    """Items that lead at any half-life get most."""
    weights = np.exp(1.5 * log_counts.astype(np.float64))
    popular = (weights / weights.sum(axis=0)).mean(axis=1)
    return (POPULAR_SHARE * popular + UNIFORM_SHARE / len(popular)).astype(np.float32)


def _earliness(rows: JointRows, first_ages: np.ndarray) -> np.ndarray:
    """How soon after an item's first row each user tends to take it."""
    delays = np.maximum(first_ages[rows.columns] - rows.ages, 0)
    return -np.bincount(rows.users, _log_age(delays), rows.n_users) / np.maximum(rows.lengths, 1)


def _log_age(ages: np.ndarray) -> np.ndarray:
    return np.log1p(ages / np.float32(LEAST_AGE))
