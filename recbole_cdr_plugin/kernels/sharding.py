"""Rows of a result that are independent of each other, shared out over torch.distributed."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from recbole_cdr_plugin.kernels.compiled import even_slices, in_threads


def in_ranks(work: Callable[[int, int], None], cost: np.ndarray, *results: np.ndarray) -> None:
    """Like `in_threads`, for work that fills those rows of `results`. Every process must make the same call.

    Each does a slice of about equal cost and receives the others', so the result is that of one process.
    """
    if not (dist := _process_group()):
        return in_threads(work, cost)
    slices = even_slices(cost, dist.get_world_size())
    first, last = slices[dist.get_rank()]
    in_threads(lambda a, b: work(first + a, first + b), cost[first : last + 1] - cost[first])
    for rank, ends in enumerate(slices):
        for result in results if ends[0] < ends[1] else ():
            copy_from_rank(result[slice(*ends)], rank)


def copy_from_rank(array: np.ndarray, rank: int) -> None:
    """In place. `array` is contiguous."""
    if dist := _process_group():
        dist.broadcast(sys.modules["torch"].from_numpy(array), rank)


def _process_group() -> Any:
    """Without importing torch: a process that has not is alone."""
    dist = sys.modules.get("torch.distributed")
    return dist if dist and dist.is_available() and dist.is_initialized() else None
