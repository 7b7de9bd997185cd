"""Work on a few users at a time, in threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from recbole_cdr_plugin.kernels.compiled import thread_count

SCORES_PER_BATCH = 20_000_000  # users times items; each batch reads all the items' vectors once
Part = TypeVar("Part")
Result = TypeVar("Result")


def batch_size(n_items: int) -> int:
    """How many users get their proposal over `n_items` together."""
    return min(max(SCORES_PER_BATCH // n_items, 8), 128)


def map_batches(work: Callable[[np.ndarray], Result], users: np.ndarray, size: int) -> list[Result]:
    """The results of `work` on runs of `size` users, in order."""
    size = max(size, 1)
    return map_in_threads(work, [users[first : first + size] for first in range(0, len(users), size)])


def map_in_threads(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Like `map`. Each thread's linear algebra stays in that thread."""
    n_threads = min(thread_count(), len(parts))
    if n_threads <= 1:
        return [work(part) for part in parts]
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, parts))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
