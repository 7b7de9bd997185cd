"""Each item's strongest neighbours among the target's items, by the users that they have in common."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.crossrank.rows import JointRows
from recbole_cdr_plugin.kernels.neighbours import fill_neighbours
from recbole_cdr_plugin.kernels.sharding import in_ranks

TYPICAL_LENGTH = 10  # a user with more rows than this says less about each pair
LATELY = 0.03  # the half-life of "what these users took lately"


@dataclass(frozen=True)
class Neighbours:
    """For each column, target items and their similarities. Unused places have a cosine of zero."""

    items: np.ndarray  # columns by neighbours
    similarities: np.ndarray  # columns by neighbours by kinds


def fit_neighbours(rows: JointRows, n_neighbours: int, window: int) -> Neighbours:
    """Pair each row with at most `window` of its user's target rows, the nearest in time."""
    column_starts, order = rows.by_column
    counts = np.bincount(rows.columns, rows.strengths**2, rows.n_columns).astype(np.float32)
    user_weights = np.sqrt(TYPICAL_LENGTH / np.maximum(rows.lengths, 1)).astype(np.float32)
    entries = np.column_stack([rows.strengths, rows.ages, rows.faded(LATELY)])
    items = np.zeros((rows.n_columns, n_neighbours), np.int32)
    similarities = np.zeros((rows.n_columns, n_neighbours, 3), np.float32)
    matrix = rows.starts, rows.target_starts, rows.users, rows.columns, entries, user_weights

    def work(first: int, last: int) -> None:
        fill_neighbours(
            matrix, column_starts, order, counts, rows.n_targets, window, first, last, items, similarities
        )

    in_ranks(work, column_starts, items, similarities)
    return Neighbours(items, similarities)
