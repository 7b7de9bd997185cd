"""Each item's strongest neighbours among the target's items, by the users that they have in common."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.core.interactions import starts_of
from recbole_cdr_plugin.crossrank.rows import JointRows, JointShard
from recbole_cdr_plugin.kernels.collectives import gathered, summed_by
from recbole_cdr_plugin.kernels.compiled import in_threads
from recbole_cdr_plugin.kernels.neighbours import fill_neighbours

TYPICAL_LENGTH = 10  # a user with more rows than this says less about each pair
LATELY = 0.03  # the half-life of "what these users took lately"


@dataclass(frozen=True)
class Neighbours:
    """For each column, target items and their similarities. Unused places have a cosine of zero."""

    items: np.ndarray  # columns by neighbours
    similarities: np.ndarray  # columns by neighbours by kinds


def fit_neighbours(shard: JointShard, n_neighbours: int, window: int) -> Neighbours:
    """Pair each row with at most `window` of its user's target rows, the nearest in time.

    Each process counts for its own columns, and is sent the target's rows.
    """
    rows, by_column = shard.rows, shard.by_column
    counts = summed_by(rows.columns, rows.strengths**2, rows.n_columns).astype(np.float32)
    user_weights = np.sqrt(TYPICAL_LENGTH / np.maximum(rows.lengths, 1)).astype(np.float32)
    weights = user_weights[rows.users] * rows.strengths
    places = (np.arange(len(rows.columns)) - rows.target_starts[rows.users]).astype(np.int32)
    columns = by_column.starts, by_column.rows, by_column(weights), by_column(rows.ages), by_column(places)
    targets = _target_rows(rows)
    own = by_column.blocks.own
    items = np.zeros((own.stop - own.start, n_neighbours), np.int32)
    similarities = np.zeros((*items.shape, 3), np.float32)

    def work(first: int, last: int) -> None:
        sizes = rows.n_targets, window, own.start
        fill_neighbours(columns, targets, counts, *sizes, first, last, items, similarities)

    in_threads(work, by_column.starts)
    return Neighbours(gathered(items), gathered(similarities))


def _target_rows(rows: JointRows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    own = rows.of_users(np.arange(rows.n_users), in_target=True)
    entries = np.column_stack([own.strengths, own.ages, own.faded(LATELY)])
    return starts_of(gathered(own.lengths)), gathered(own.columns), gathered(entries)
