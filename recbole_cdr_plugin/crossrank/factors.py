"""Implicit ALS on both domains together (Hu, Koren and Volinsky, 2008), by conjugate gradients.

Before each half of a sweep the embeddings are rotated so that the fixed side's Gram matrix is diagonal.
A step then costs the width for each row, and not its square, and the diagonal is a good preconditioner.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.crossrank.rows import JointRows
from recbole_cdr_plugin.kernels.compiled import in_threads
from recbole_cdr_plugin.kernels.conjugate_gradients import descend
from recbole_cdr_plugin.kernels.sharding import copy_from_rank, in_ranks

REGULARIZATION = 100.0  # at the mean number of rows; it grows with the root of that number
INITIAL_SCALE = 0.01
TRAINING_STEPS = 2  # each sweep starts from the last one's solution
FOLD_IN_STEPS = 6


@dataclass(frozen=True)
class Factors:
    """Item embeddings, with what is needed to embed any history."""

    embeddings: np.ndarray
    gram: np.ndarray  # the diagonal of the embeddings' Gram matrix, which has no other entry
    mean_length: float

    def fold_in(self, rows: JointRows, confidences: np.ndarray) -> np.ndarray:
        """Each user's embedding, given a confidence for each row."""
        users = np.zeros((rows.n_users, len(self.gram)), np.float32)
        in_threads(_solver(rows.starts, rows.columns, confidences, self, users, FOLD_IN_STEPS), rows.starts)
        return users


def fit_factors(
    rows: JointRows, confidences: np.ndarray, width: int, n_sweeps: int, rng: np.random.Generator
) -> Factors:
    """A pair without a row has confidence 1."""
    column_starts, order = rows.by_column
    by_user = rows.starts, rows.columns, confidences
    by_item = column_starts, rows.users[order], confidences[order]
    users = np.zeros((rows.n_users, width), np.float32)
    items = rng.standard_normal((rows.n_columns, width), np.float32) * np.float32(INITIAL_SCALE)
    items[np.diff(column_starts) == 0] = 0
    for _ in range(n_sweeps):
        fixed, users = _update(*by_user, items, users)
        fixed, items = _update(*by_item, users, fixed.embeddings)
        users = fixed.embeddings
    return _diagonalize(items, rows.starts)[0]


def _diagonalize(fixed: np.ndarray, free_starts: np.ndarray) -> tuple[Factors, np.ndarray]:
    gram, rotation = map(np.ascontiguousarray, np.linalg.eigh(fixed.T @ fixed))
    copy_from_rank(rotation, 0)  # another machine's eigenvectors may have other signs
    mean_length = float(free_starts[-1] / max(np.count_nonzero(np.diff(free_starts)), 1))
    return Factors(fixed @ rotation, np.maximum(gram, 0), mean_length), rotation


def _update(
    starts: np.ndarray, columns: np.ndarray, confidences: np.ndarray, fixed: np.ndarray, free: np.ndarray
) -> tuple[Factors, np.ndarray]:
    """Rotate both sides, and improve the free one."""
    factors, rotation = _diagonalize(fixed, starts)
    free = free @ rotation
    in_ranks(_solver(starts, columns, confidences, factors, free, TRAINING_STEPS), starts, free)
    return factors, free


def _solver(
    starts: np.ndarray,
    columns: np.ndarray,
    confidences: np.ndarray,
    fixed: Factors,
    free: np.ndarray,
    steps: int,
) -> Callable[[int, int], None]:
    """What improves a slice of `free`, in place."""
    penalties = (REGULARIZATION * np.sqrt((np.diff(starts) + 1) / (fixed.mean_length + 1))).astype(np.float32)

    def work(first: int, last: int) -> None:
        part = starts[first : last + 1], columns, confidences
        descend(*part, fixed.embeddings, fixed.gram, penalties[first:last], free[first:last], steps)

    return work
