"""Exact top-k by inner product, without a matrix of users times items.

Items are scanned from the longest vector down, and a user is finished once no shorter vector could
enter the list. Ties go to the lower item number, and a user's list does not depend on the batch.
"""

from typing import Any

import numpy as np

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.kernels.compiled import LANES, any_at_least, in_threads, kernel, load, splat, store

Array = Any
TILE, GROUP = 2 * LANES, 4  # items and users scored together, in registers
BATCH = 64  # users who share a pass over the items, so that memory is read once for all; a bit each


class ItemIndex:
    """`candidates` are the item numbers that may be listed; `typical` is a sample of user vectors."""

    def __init__(self, vectors: np.ndarray, candidates: np.ndarray, typical: np.ndarray) -> None:
        self.n_items, width = vectors.shape
        vectors = np.ascontiguousarray(vectors, np.float32)
        # Lengths bound scores best when each coordinate is as large on the users' side as on the items'.
        self.balance = np.sqrt(_column_sizes(typical) / _column_sizes(vectors)).astype(np.float32)
        lengths = _lengths(vectors, candidates.astype(np.int32), self.balance)
        order = np.argsort(-lengths)
        spare = -len(order) % TILE
        self.items = np.pad(candidates[order], (0, spare)).astype(np.int32)  # 0 is never listed
        self.bounds = lengths[order][::TILE] * np.float32(1.001)
        self.tiles = np.empty((len(self.bounds), width, TILE), np.float32)
        _fill_tiles(vectors, self.items, self.tiles)

    def best(
        self, users: np.ndarray, excluded: Interactions, k: int, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Item numbers and scores, best first; 0 and -inf where fewer than k items are left."""
        assert excluded.shape == (len(users), self.n_items), "the kernel does not check its indices"
        users = np.ascontiguousarray(users, np.float32)
        scaled = users / self.balance
        lengths = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
        items, scores = np.zeros((len(users), k), np.int32), np.full((len(users), k), -np.inf, np.float32)
        numbers = self.items if allowed is None else self.items * allowed[self.items]
        index = self.tiles, numbers, self.bounds, self.n_items, excluded.items

        def work(a: int, b: int) -> None:
            _search(*index, excluded.starts[a : b + 1], users[a:b], lengths[a:b], items[a:b], scores[a:b])

        in_threads(work, np.arange(len(users) + 1) * 2000)
        return items, scores


def _column_sizes(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", vectors, vectors) / max(len(vectors), 1)) + 1e-12


@kernel
def _lengths(vectors: Array, items: Array, scales: Array) -> Array:
    lengths = np.empty(len(items), np.float32)
    for place, item in enumerate(items):
        total = np.float32(0)
        for j in range(len(scales)):
            scaled = vectors[item, j] * scales[j]
            total += scaled * scaled
        lengths[place] = np.sqrt(total)
    return lengths


@kernel
def _fill_tiles(vectors: Array, items: Array, tiles: Array) -> None:
    for tile in range(len(tiles)):
        for j in range(vectors.shape[1]):
            for lane in range(TILE):
                tiles[tile, j, lane] = vectors[np.uint32(items[tile * TILE + lane]), j]


@kernel
def _replace_worst(items: Array, scores: Array, size: int, item: int, score: float) -> None:
    """The first `size` entries are a heap with the worst on top."""
    at, child = 0, 1
    while child < size:
        if child + 1 < size and (scores[child + 1], items[child]) < (scores[child], items[child + 1]):
            child += 1
        if (scores[child], item) >= (score, items[child]):
            break
        items[at], scores[at] = items[child], scores[child]
        at, child = child, 2 * child + 1
    items[at], scores[at] = item, score


@kernel
def _score_tile(tiles: Array, tile: int, groups: Array, group: int, found: Array) -> None:
    width = tiles.shape[1]
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0)
    for j in range(width):
        at = (tile * width + j) * TILE
        low, high = load(tiles, at), load(tiles, at + LANES)
        a, b = splat(groups[group, j, 0]), splat(groups[group, j, 1])
        c, d = splat(groups[group, j, 2]), splat(groups[group, j, 3])
        a0, a1, b0, b1 = a0 + a * low, a1 + a * high, b0 + b * low, b1 + b * high
        c0, c1, d0, d1 = c0 + c * low, c1 + c * high, d0 + d * low, d1 + d * high
    for at, part in enumerate((a0, a1, b0, b1, c0, c1, d0, d1)):
        store(found, at * LANES, part)


@kernel
def _search(
    tiles: Array,
    numbers: Array,
    bounds: Array,
    n_items: int,
    excluded: Array,
    starts: Array,
    users: Array,
    lengths: Array,
    items: Array,
    scores: Array,
) -> None:
    width, k = tiles.shape[1], items.shape[1]
    barred = np.zeros(n_items, np.int64)
    groups, found = np.zeros((BATCH // GROUP, width, GROUP), np.float32), np.zeros((GROUP, TILE), np.float32)
    for base in range(0, len(users), BATCH):
        end = min(base + BATCH, len(users))
        for u in range(base, end):
            for j in range(width):
                groups[(u - base) // GROUP, j, u % GROUP] = users[u, j]
            for j in range(starts[u], starts[u + 1]):
                barred[excluded[j]] |= 1 << (u - base)
        unfinished = np.arange(base, end, GROUP)
        n_unfinished = len(unfinished)
        for tile in range(len(tiles)):
            waiting, n_unfinished = n_unfinished, 0
            for slot in range(waiting):
                first, is_open = unfinished[slot], False
                count, group = min(GROUP, end - first), (first - base) // GROUP
                for u in range(first, first + count):
                    is_open |= lengths[u] * bounds[tile] >= scores[u, 0]
                if not is_open:
                    continue
                unfinished[n_unfinished], n_unfinished = first, n_unfinished + 1
                _score_tile(tiles, tile, groups, group, found)
                for half in range(2 * count):
                    g, u = half // 2, first + half // 2
                    if any_at_least(load(found, half * LANES), splat(scores[u, 0])):
                        for j in range(half % 2 * LANES, (half % 2 + 1) * LANES):
                            item, score = numbers[tile * TILE + j], found[g, j]
                            is_better = (score, items[u, 0]) > (scores[u, 0], item)
                            if is_better and item and not barred[item] >> (u - base) & 1:
                                _replace_worst(items[u], scores[u], k, item, score)
            if not n_unfinished:
                break
        for j in range(starts[base], starts[end]):
            barred[excluded[j]] = 0
        for u in range(base, end):
            _sort_best_first(items[u], scores[u])


@kernel
def _sort_best_first(items: Array, scores: Array) -> None:
    for size in range(len(items) - 1, 0, -1):
        item, score = items[size], scores[size]
        items[size], scores[size] = items[0], scores[0]
        _replace_worst(items, scores, size, item, score)
