"""Counts each item's users in common with the target's items, and keeps the strongest.

`matrix` is the users' starts, the starts of their target rows, each row's user and column, each row's
strength, age and faded strength, and a weight for each user.
"""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel
from recbole_cdr_plugin.kernels.selection import largest

USERS_PER_ITEM = 400  # a bestseller's latest users stand for all of them
SHRINKAGE = 3.0  # added to a neighbour's count, so that rare items do not fill the table by chance
CLOSE_IN_TIME = 0.01  # two rows this far apart in age count half as taken together

# The similarities that the table holds for each pair.
COSINE, TOGETHER, RECENT = range(3)


@kernel
def _window(entries: np.ndarray, first: int, last: int, row: int, size: int) -> tuple[int, int]:
    """At most `size` of the rows from `first` to `last`, around the age of `row`."""
    if last - first <= size:
        return first, last
    low, high = first, last
    if row >= first:
        low = high = row
    while low < high:
        middle = (low + high) // 2
        if entries[middle, 1] > entries[row, 1]:
            low = middle + 1
        else:
            high = middle
    start = min(max(low - size // 2, first), last - size)
    return start, start + size


@kernel
def _count_pairs(matrix: tuple, rows: np.ndarray, window: int, sums: np.ndarray, touched: np.ndarray) -> int:
    """Add up what the users of `rows` took in the target. Returns how many items that touched."""
    starts, target_starts, users, columns, entries, user_weights = matrix
    n_touched = 0
    for row in rows:
        user = users[row]
        weight = user_weights[user] * entries[row, 0]
        first, last = _window(entries, target_starts[user], starts[user + 1], row, window)
        for other in range(first, last):
            item = columns[other]
            if item == columns[row]:
                continue
            touched[n_touched] = item
            n_touched += sums[item, COSINE] == 0
            gap = abs(entries[other, 1] - entries[row, 1]) / np.float32(CLOSE_IN_TIME)
            sums[item, COSINE] += weight * entries[other, 0]
            sums[item, TOGETHER] += weight * entries[other, 0] / (np.float32(1) + gap)
            sums[item, RECENT] += weight * entries[other, 2]
    return n_touched


@kernel
def fill_neighbours(
    matrix: tuple,
    column_starts: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
    n_targets: int,
    window: int,
    first: int,
    last: int,
    items: np.ndarray,
    similarities: np.ndarray,
) -> None:
    ages = matrix[4][:, 1]
    sums = np.zeros((n_targets, 3), np.float32)
    touched = np.zeros(n_targets + 1, np.int32)
    merits = np.zeros(n_targets, np.float32)
    discounts = (np.float32(1) / np.sqrt(counts[:n_targets] + np.float32(SHRINKAGE))).astype(np.float32)
    for column in range(first, last):
        rows = order[column_starts[column] : column_starts[column + 1]]
        scale = max(len(rows) / USERS_PER_ITEM, 1) / np.sqrt(counts[column] + 1)
        if len(rows) > USERS_PER_ITEM:
            rows = rows[largest(-ages[rows], USERS_PER_ITEM)]
        n_touched = _count_pairs(matrix, rows, window, sums, touched)
        for slot in range(n_touched):
            item = touched[slot]
            merits[slot] = (sums[item, COSINE] + sums[item, TOGETHER] + sums[item, RECENT]) * discounts[item]
        for place, slot in enumerate(largest(merits[:n_touched], items.shape[1])):
            item = touched[slot]
            items[column, place] = item
            for kind in (COSINE, TOGETHER):
                similarities[column, place, kind] = sums[item, kind] * scale / np.sqrt(counts[item] + 1)
            similarities[column, place, RECENT] = sums[item, RECENT] * scale
        for item in touched[:n_touched]:
            sums[item, COSINE] = sums[item, TOGETHER] = sums[item, RECENT] = 0
