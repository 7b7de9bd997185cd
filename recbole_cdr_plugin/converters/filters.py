"""Which rows to keep. Arrays in, a mask out."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Accepts = Callable[[np.ndarray], np.ndarray]  # from numbers of rows to a mask


def latest_rows(keys: np.ndarray, times: pa.ChunkedArray | None = None) -> np.ndarray:
    """Of rows with one key, the one with the latest time and, among those, the last."""
    kept = np.ones(len(keys), bool)
    contested = _has_twin(keys)
    if contested.any():
        rivals = keys[contested]
        sort_keys = (rivals,) if times is None else (times.filter(contested).to_numpy(), rivals)
        order = np.lexsort(sort_keys)
        rivals = rivals[order]
        wins = np.empty(len(order), bool)
        wins[order] = np.append(rivals[1:] != rivals[:-1], True)
        kept[contested] = wins
    return kept


def _has_twin(keys: np.ndarray) -> np.ndarray:
    """A plain sort is many times faster than a stable one by key and time, and most rows need no more."""
    ordered = np.sort(keys)
    repeated = pa.array(ordered[1:][ordered[1:] == ordered[:-1]])
    del ordered
    return pc.is_in(keys, repeated).to_numpy(zero_copy_only=False)


def core_rows(
    users: np.ndarray, items: np.ndarray, kept: np.ndarray, accepts: Sequence[Accepts]
) -> np.ndarray:
    """What is left of `kept` when users and items go until their numbers of rows are accepted."""
    while True:
        fits = [
            accept(np.bincount(n[kept], minlength=n.max() + 1))[n]
            for n, accept in zip((users, items), accepts)
        ]
        before, kept = kept, kept & fits[0] & fits[1]
        if np.array_equal(before, kept):
            return kept
