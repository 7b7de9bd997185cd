"""Implicit ALS on both domains together (Hu, Koren and Volinsky, 2008), by conjugate gradients.

Before each half of a sweep the embeddings are rotated so that the fixed side's Gram matrix is diagonal.
A step then costs the width for each row, and not its square, and the diagonal is a good preconditioner.
Each process keeps its own users' and items' embeddings, and is sent the fixed side's.
"""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.crossrank.batches import map_in_threads
from recbole_cdr_plugin.crossrank.rows import JointRows, JointShard
from recbole_cdr_plugin.kernels.collectives import combined, from_first, gathered
from recbole_cdr_plugin.kernels.compiled import in_threads
from recbole_cdr_plugin.kernels.conjugate_gradients import descend
from recbole_cdr_plugin.kernels.sharding import Blocks

REGULARIZATION = 100.0  # at the mean number of rows; it grows with the root of that number
INITIAL_SCALE = 0.01
TRAINING_STEPS = 2  # each sweep starts from the last one's solution
FOLD_IN_STEPS = 6
Grams = list[np.ndarray]  # of each of this process's blocks of one side


@dataclass(frozen=True)
class Factors:
    """Item embeddings, with what is needed to embed any history."""

    embeddings: np.ndarray
    gram: np.ndarray  # the diagonal of the embeddings' Gram matrix, which has no other entry
    mean_length: float

    def fold_in(self, rows: JointRows, confidences: np.ndarray) -> np.ndarray:
        """Each user's embedding, given a confidence for each row."""
        users = np.zeros((rows.n_users, len(self.gram)), np.float32)

        def work(first: int, last: int) -> None:
            starts = rows.starts[first : last + 1]
            self.improve(users[first:last], starts, rows.columns, confidences, FOLD_IN_STEPS)

        in_threads(work, rows.starts)
        return users

    def improve(
        self, free: np.ndarray, starts: np.ndarray, columns: np.ndarray, confidences: np.ndarray, steps: int
    ) -> None:
        """Move the other side's embeddings towards their least squares, in place."""
        relative_lengths = (np.diff(starts) + 1) / (self.mean_length + 1)
        penalties = (REGULARIZATION * np.sqrt(relative_lengths)).astype(np.float32)
        descend(starts, columns, confidences, self.embeddings, self.gram, penalties, free, steps)


@dataclass(frozen=True)
class _Side:
    """This process's users with their rows, or its items with their columns."""

    blocks: Blocks
    starts: np.ndarray
    others: np.ndarray
    confidences: np.ndarray
    embeddings: np.ndarray

    @property
    def mean_length(self) -> float:
        return float(self.blocks.starts[-1] / max(np.count_nonzero(self.blocks.counts), 1))


def fit_factors(
    shard: JointShard, confidences: np.ndarray, width: int, n_sweeps: int, rng: np.random.Generator
) -> Factors:
    """`confidences` has one number for each of the shard's rows. A pair without a row has confidence 1."""
    rows, by_column = shard.rows, shard.by_column
    blank = np.zeros((rows.n_users, width), np.float32)
    users = _Side(shard.blocks, rows.starts, rows.columns, confidences, blank)
    initial = _initial_embeddings(by_column.blocks, width, rng)
    items = _Side(by_column.blocks, by_column.starts, by_column.rows, by_column(confidences), initial)
    grams = map_in_threads(lambda block: initial[block].T @ initial[block], items.blocks.own_blocks)
    for _ in range(n_sweeps):
        grams = _update(users, items, grams)
        grams = _update(items, users, grams)
    return _diagonalize(items, grams, users.mean_length)[0]


def _initial_embeddings(blocks: Blocks, width: int, rng: np.random.Generator) -> np.ndarray:
    """Each block has its own random numbers, which are the same whoever owns it."""
    seed, has_rows = int(rng.integers(2**63)), blocks.counts[blocks.own] > 0
    embeddings = np.empty((len(has_rows), width), np.float32)

    def draw(block: slice) -> None:
        own_rng = np.random.default_rng([seed, blocks.own.start + block.start])
        own_rng.standard_normal(dtype=np.float32, out=embeddings[block])
        embeddings[block] *= np.float32(INITIAL_SCALE) * has_rows[block, None]

    map_in_threads(draw, blocks.own_blocks)
    return embeddings


def _diagonalize(side: _Side, grams: Grams, others_mean_length: float) -> tuple[Factors, np.ndarray]:
    """Rotate the side in place. Gives every process's embeddings of it, and the rotation."""
    blocks = [side.embeddings[block] for block in side.blocks.own_blocks]
    gram = np.zeros((side.embeddings.shape[1],) * 2)  # in doubles, the order of the sum is lost in rounding
    for part in grams:
        gram += part
    values, rotation = np.linalg.eigh(combined(gram).astype(np.float32))
    rotation = from_first(np.ascontiguousarray(rotation))  # another machine's may have other signs
    map_in_threads(lambda block: np.matmul(block, rotation, out=block), blocks)
    return Factors(gathered(side.embeddings), np.maximum(values, 0), others_mean_length), rotation


def _update(free: _Side, fixed: _Side, fixed_grams: Grams) -> Grams:
    """Rotate both sides, and improve the free one. Its Gram matrices are taken while it is in the cache."""
    factors, rotation = _diagonalize(fixed, fixed_grams, free.mean_length)

    def work(block: slice) -> np.ndarray:
        embeddings, starts = free.embeddings[block], free.starts[block.start : block.stop + 1]
        np.matmul(embeddings, rotation, out=embeddings)
        factors.improve(embeddings, starts, free.others, free.confidences, TRAINING_STEPS)
        return embeddings.T @ embeddings

    return map_in_threads(work, free.blocks.own_blocks)
