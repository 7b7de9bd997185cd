"""Counts each item's users in common with the target's items, and keeps the strongest.

`columns` is the starts of some items' rows, and each row's user, weight, age and place among that user's
target rows, which is negative for a source row. `targets` is the starts of every user's target rows, their
items, and their strengths, ages and faded strengths side by side.
"""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel, prefetch
from recbole_cdr_plugin.kernels.selection import largest

USERS_PER_ITEM = 400  # a bestseller's latest users stand for all of them
SHRINKAGE = 3.0  # added to a neighbour's count, so that rare items do not fill the table by chance
CLOSE_IN_TIME = 0.01  # two rows this far apart in age count half as taken together

AHEAD = 4  # rows between asking memory for a user's target rows and using them

STRENGTH, AGE, FADED = range(3)
# The similarities that the table holds for each pair.
COSINE, TOGETHER, RECENT = range(3)


@kernel(inline=True)
def _window(entries: np.ndarray, first: int, last: int, place: int, age: float, size: int) -> tuple[int, int]:
    """At most `size` of the rows from `first` to `last`: around `place`, or else around `age`."""
    if last - first <= size:
        return first, last
    low, high = first, last
    if place >= 0:
        low = high = first + place
    while low < high:
        middle = (low + high) // 2
        if entries[middle, AGE] > age:
            low = middle + 1
        else:
            high = middle
    start = min(max(low - size // 2, first), last - size)
    return start, start + size


@kernel
def _count_pairs(
    columns: tuple,
    targets: tuple,
    column: int,
    rows: np.ndarray,
    window: int,
    sums: np.ndarray,
    touched: np.ndarray,
) -> int:
    """Add up what the users of `rows` took in the target. Returns how many items that touched."""
    _, users, weights, ages, places = columns
    starts, items, entries = targets
    n_touched = 0
    for row in rows:
        coming = starts[users[min(row + AHEAD, len(users) - 1)]]
        prefetch(items, coming)
        prefetch(entries, coming * entries.shape[1])
        user, weight, age = users[row], weights[row], ages[row]
        first, last = _window(entries, starts[user], starts[user + 1], places[row], age, window)
        for other in range(np.uintp(first), np.uintp(last)):  # unsigned, they need no check for negative ones
            item = np.uint32(items[other])
            if item == column:
                continue
            touched[np.uintp(n_touched)] = item
            n_touched += sums[item, COSINE] == 0
            gap = abs(entries[other, AGE] - age) / np.float32(CLOSE_IN_TIME)
            sums[item, COSINE] += weight * entries[other, STRENGTH]
            sums[item, TOGETHER] += weight * entries[other, STRENGTH] / (np.float32(1) + gap)
            sums[item, RECENT] += weight * entries[other, FADED]
    return n_touched


@kernel
def fill_neighbours(
    columns: tuple,
    targets: tuple,
    counts: np.ndarray,
    n_targets: int,
    window: int,
    offset: int,
    first: int,
    last: int,
    items: np.ndarray,
    similarities: np.ndarray,
) -> None:
    """Fill the table from `first` to `last`. Its row j, like that of `columns`, is column `offset` + j."""
    starts, _, _, ages, _ = columns
    sums = np.zeros((n_targets, 3), np.float32)
    touched = np.zeros(n_targets + 1, np.uint32)
    merits = np.zeros(n_targets, np.float32)
    discounts = (np.float32(1) / np.sqrt(counts[:n_targets] + np.float32(SHRINKAGE))).astype(np.float32)
    for column in range(first, last):
        rows = np.arange(starts[column], starts[column + 1])
        scale = max(len(rows) / USERS_PER_ITEM, 1) / np.sqrt(counts[offset + column] + 1)
        if len(rows) > USERS_PER_ITEM:
            rows = rows[largest(-ages[rows], USERS_PER_ITEM)]
        n_touched = _count_pairs(columns, targets, offset + column, rows, window, sums, touched)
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
