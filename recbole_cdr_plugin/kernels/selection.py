"""Choosing among many: grouping, the largest few, and samples by weight."""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel

UNUSED = -1e4  # the log weight of an empty place


@kernel
def group_by_key(keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A stable counting sort."""
    order = np.empty(len(keys), np.int64)
    free = starts[:-1].copy()
    for position in range(len(keys)):
        order[free[keys[position]]] = position
        free[keys[position]] += 1
    return order


@kernel
def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest values, in no order, by a heap with the least on top."""
    if len(values) <= count:
        return np.arange(len(values))
    heap = np.zeros(count, np.int64)
    held = np.full(count, -np.inf, np.float32)
    for position in range(len(values)):
        value = values[position]
        if value <= held[0]:
            continue
        at, child = 0, 1
        while child < count:
            if child + 1 < count:
                child += held[child + 1] < held[child]
            if held[child] >= value:
                break
            heap[at], held[at] = heap[child], held[child]
            at, child = child, 2 * child + 1
        heap[at], held[at] = position, value
    return heap


@kernel
def sharpen(products: np.ndarray, share: float, base: np.ndarray) -> None:
    """Divide `share` among each row by the cubes of its positive numbers, and add `base`; in place."""
    for user in range(len(products)):
        row = products[user]
        total = np.float32(1e-30)
        for item in range(len(row)):
            positive = max(row[item], np.float32(0))
            row[item] = positive * positive * positive
            total += row[item]
        scale = np.float32(share) / total
        for item in range(len(row)):
            row[item] = base[item] + scale * row[item]


@kernel
def sample_items(
    proposal: np.ndarray, offsets: np.ndarray, items: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Fill the free places by systematic sampling, in which the likeliest items are certain to be drawn."""
    log_weights = np.full(items.shape, UNUSED, np.float32)
    for user in range(len(items)):
        weights = proposal[user]
        place = np.count_nonzero(labels[user])
        log_weights[user, :place] = 0
        scale = _inclusion_scale(weights, items.shape[1] - place)
        position = offsets[user]
        for item in range(len(weights)):
            chance = min(np.float32(1), scale * weights[item])
            position += chance
            if position >= 1 and place < items.shape[1]:
                items[user, place] = item
                log_weights[user, place] = -np.log(chance)
                position -= 1
                place += 1
    return log_weights


@kernel
def _inclusion_scale(weights: np.ndarray, count: int) -> np.float32:
    """The factor at which the weights, each capped at 1, add up to nearly `count`."""
    scale = np.float32(1)
    for _ in range(4):
        total = np.float32(0)
        for item in range(len(weights)):
            total += min(np.float32(1), scale * weights[item])
        if total > 0:
            scale *= np.float32(count) / total
    return scale
