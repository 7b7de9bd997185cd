"""Choosing among many: grouping, the largest few, and samples by weight."""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel

UNUSED = -1e4  # the log weight of an empty place
SEARCHES_AT_ONCE = 512
SAMPLE_STEP = 31


@kernel
def group_by_key(keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A stable counting sort."""
    order = np.empty(len(keys), np.int64)
    free = starts[:-1].copy()
    for position in range(len(keys)):
        order[free[keys[position]]] = position
        free[keys[position]] += 1
    return order


def bin_numbers(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """np.searchsorted(edges, values, "right"), several times as fast for values in no order."""
    size = 1 << len(edges).bit_length()
    padded = np.concatenate([edges, np.full(size - len(edges), np.inf)])
    return _bin_numbers(padded, len(edges), np.asarray(values, float))


@kernel
def _bin_numbers(padded: np.ndarray, n_edges: int, values: np.ndarray) -> np.ndarray:
    """Many searches advance together, without a branch, so that none waits for its own last step."""
    numbers = np.zeros(len(values), np.uint32)
    for first in range(0, len(values), SEARCHES_AT_ONCE):
        found, wanted = numbers[first : first + SEARCHES_AT_ONCE], values[first : first + SEARCHES_AT_ONCE]
        step = len(padded) // 2
        while step:
            for j in range(len(found)):
                found[j] += step * (not wanted[j] < padded[found[j] + np.uintp(step - 1)])
            step //= 2
        for j in range(len(found)):
            found[j] = min(found[j], n_edges)
    return numbers.view(np.int32)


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


def largest_allowed(values: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """The rising positions of the `count` largest allowed values. At least so many must be allowed.

    A sample gives a floor that about twice as many pass, so that only those need to be compared.
    """
    sample, place = values[::SAMPLE_STEP][allowed[::SAMPLE_STEP]], 1 + 2 * count // SAMPLE_STEP
    floor = np.partition(sample, -place)[-place] if len(sample) > place else -np.inf
    candidates = np.flatnonzero((values >= floor) & allowed)
    if len(candidates) < count:
        candidates = np.flatnonzero(allowed)
    return np.sort(candidates[np.argpartition(values[candidates], -count)[-count:]])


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
