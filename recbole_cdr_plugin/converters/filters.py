"""Which rows to keep. Arrays in, a mask out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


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


def core_rows(users: np.ndarray, items: np.ndarray, kept: np.ndarray, least: tuple[int, int]) -> np.ndarray:
    """The largest part of `kept` in which every user and every item has its least number of rows."""
    kept = kept.copy()
    while max(least) > 1:
        before = np.count_nonzero(kept)
        for numbers, count in zip((users, items), least):
            kept &= (np.bincount(numbers[kept], minlength=numbers.max() + 1) >= count)[numbers]
        if np.count_nonzero(kept) == before:
            break
    return kept
