"""Compiled ridge regressions, one per user of a sparse matrix. least_squares.py is their caller.

`table` has a row per column of the matrix: d features, then an offset to take off the value, then
zeros up to a multiple of eight. The Gram matrix of [features, value - offset] holds both sides of
the normal equations; only its lower triangle is filled.
"""

from typing import Any

import numpy as np

from recbole_cdr_plugin.kernels.compiled import LANES, kernel, load, splat, store

BLOCK = 64  # entries gathered at a time, so that they stay in the nearest cache
Array = Any


@kernel
def _add_block(block: Array, count: int, d: int, gram: Array, at: int, first: bool) -> None:
    """Four rows by eight columns of the Gram matrix at a time, in registers."""
    width = block.shape[1]
    for row in range(0, d + 1, 4):
        for column in range(0, row + 4, LANES):
            corner = at + row * width + column
            a = b = c = e = splat(0)
            if not first:
                a, b = load(gram, corner), load(gram, corner + width)
                c, e = load(gram, corner + 2 * width), load(gram, corner + 3 * width)
            r = np.uintp(row)  # unsigned indices need no check for negative ones
            for j in range(np.uintp(count)):
                x = load(block, j * width + column)
                a = a + x * splat(block[j, r])
                b = b + x * splat(block[j, r + np.uintp(1)])
                c = c + x * splat(block[j, r + np.uintp(2)])
                e = e + x * splat(block[j, r + np.uintp(3)])
            store(gram, corner, a)
            store(gram, corner + width, b)
            store(gram, corner + 2 * width, c)
            store(gram, corner + 3 * width, e)


@kernel
def fill_grams(
    starts: Array,
    columns: Array,
    values: Array,
    table: Array,
    d: int,
    users: Array,
    block: Array,
    grams: Array,
) -> None:
    width = table.shape[1]
    for slot in range(len(users)):
        start, stop = starts[users[slot]], starts[users[slot] + 1]
        for first in range(start, max(stop, start + 1), BLOCK):
            count = min(BLOCK, stop - first)
            for j in range(count):
                source = columns[np.uintp(first + j)] * width
                for part in range(0, width, LANES):
                    store(block, j * width + part, load(table, source + part))
            for j in range(np.uintp(count)):
                block[j, np.uintp(d)] = values[np.uintp(first + j)] - block[j, np.uintp(d)]
            _add_block(block, count, d, grams, slot * width * width, first == start)


@kernel
def _solve_lanes(system: Array, d: int, inverse: Array, scaled: Array) -> None:
    """Eight systems at once by LDL'. Row d holds the right-hand sides and ends as the solutions."""
    stride = (d + 1) * LANES
    for i in range(d + 1):
        row = i * stride
        for j in range(min(i + 1, d)):
            other = j * stride
            even, odd = load(system, row + j * LANES), splat(0)
            for p in range(0, (j - 1) * LANES, 2 * LANES):
                even = even - load(scaled, p) * load(system, other + p)
                odd = odd - load(scaled, p + LANES) * load(system, other + p + LANES)
            if j % 2:
                even = even - load(scaled, (j - 1) * LANES) * load(system, other + (j - 1) * LANES)
            total = even + odd
            if j == i:
                store(inverse, j * LANES, splat(1) / total)
            else:
                store(scaled, j * LANES, total)
                store(system, row + j * LANES, total * load(inverse, j * LANES))
    last = d * stride
    for j in range(d - 1, 0, -1):
        known = load(system, last + j * LANES)
        for p in range(0, j * LANES, LANES):
            store(system, last + p, load(system, last + p) - known * load(system, j * stride + p))


@kernel
def solve_users(
    starts: Array,
    columns: Array,
    values: Array,
    table: Array,
    users: Array,
    precision: Array,
    pull: Array,
    out: Array,
) -> None:
    """`pull` has one row for all or one each, as the precision times the prior's centre."""
    d, width = out.shape[1], table.shape[1]
    block = np.zeros((BLOCK, width), np.float32)
    grams = np.zeros((LANES, width, width), np.float32)
    system = np.zeros((d + 1, d + 1, LANES), np.float32)
    inverse, scaled = np.zeros((d, LANES), np.float32), np.zeros((d, LANES), np.float32)
    for first in range(0, len(users), LANES):
        group = users[first : first + LANES]
        fill_grams(starts, columns, values, table, d, group, block, grams)
        for lane in range(len(group)):
            own = group[lane] if len(pull) > 1 else 0
            for j in range(np.uintp(d)):
                system[d, j, lane] = grams[lane, d, j] + pull[own, j]
        for i in range(np.uintp(d)):
            for j in range(i + np.uintp(1)):
                prior = precision[i, j]
                for lane in range(LANES):
                    system[i, j, lane] = grams[lane, i, j] + prior
        _solve_lanes(system, d, inverse, scaled)
        for lane in range(len(group)):
            for j in range(np.uintp(d)):
                out[group[lane], j] = system[d, j, lane]
