"""Implicit ALS's least squares by conjugate gradients, where the fixed side's Gram matrix is diagonal."""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import LANES, kernel, lane_sum, load, prefetch, splat, store

CONVERGED = 1e-12
AHEAD = 12  # entries between asking memory for a vector and using it
CACHE_LINE = 16  # floats
ZERO, ONE = np.float32(0), np.float32(1)


@kernel
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = ZERO
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@kernel(inline=True)
def _add_pulls(
    first: int,
    last: int,
    columns: np.ndarray,
    confidences: np.ndarray,
    fixed: np.ndarray,
    point: np.ndarray,
    wanted: np.float32,
    total: np.ndarray,
) -> None:
    """Add (wanted + c (wanted - y . point)) y for each entry's confidence c and fixed vector y.

    Two entries go together, so that the processor need not wait for one's product.
    """
    width = len(point)
    in_lanes = width - width % LANES
    for entry in range(first, last, 2):
        for later in range(entry + AHEAD, min(entry + AHEAD + 2, len(columns))):
            for k in range(0, width, CACHE_LINE):
                prefetch(fixed, columns[later] * width + k)
        second = min(entry + 1, last - 1)
        a, b = columns[entry] * width, columns[second] * width
        lanes_a = lanes_b = splat(0)
        for k in range(0, in_lanes, LANES):
            lanes_a = lanes_a + load(fixed, a + k) * load(point, k)
            lanes_b = lanes_b + load(fixed, b + k) * load(point, k)
        product_a, product_b = lane_sum(lanes_a), lane_sum(lanes_b)
        for k in range(in_lanes, width):
            product_a += fixed[columns[entry], k] * point[k]
            product_b += fixed[columns[second], k] * point[k]
        pull_a = wanted + confidences[entry] * (wanted - product_a)
        pull_b = wanted + confidences[second] * (wanted - product_b) if second > entry else ZERO
        for k in range(0, in_lanes, LANES):
            pulled = splat(pull_a) * load(fixed, a + k) + splat(pull_b) * load(fixed, b + k)
            store(total, k, load(total, k) + pulled)
        for k in range(in_lanes, width):
            total[k] += pull_a * fixed[columns[entry], k] + pull_b * fixed[columns[second], k]


@kernel
def descend(
    starts: np.ndarray,
    columns: np.ndarray,
    confidences: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray,
    penalties: np.ndarray,
    free: np.ndarray,
    steps: int,
) -> None:
    """Preconditioned conjugate gradients on each row of `free`, in place."""
    width = len(gram)
    solution, residual = np.zeros(width, np.float32), np.zeros(width, np.float32)
    direction, minus_product = np.zeros(width, np.float32), np.zeros(width, np.float32)
    inverse = np.zeros(width, np.float32)
    for owner in range(len(free)):
        first, last, penalty = starts[owner], starts[owner + 1], penalties[owner]
        for k in range(width):
            solution[k] = free[owner, k]
            residual[k] = -(gram[k] + penalty) * solution[k]
            inverse[k] = ONE / (gram[k] + penalty)
            direction[k] = 0
        _add_pulls(first, last, columns, confidences, fixed, solution, ONE, residual)
        last_size = ONE
        for _ in range(steps):
            size = curvature = ZERO
            for k in range(width):
                size += residual[k] * residual[k] * inverse[k]
            if size < CONVERGED:
                break
            kept = size / last_size
            for k in range(width):
                direction[k] = residual[k] * inverse[k] + kept * direction[k]
                minus_product[k] = -(gram[k] + penalty) * direction[k]
            _add_pulls(first, last, columns, confidences, fixed, direction, ZERO, minus_product)
            for k in range(width):
                curvature -= direction[k] * minus_product[k]
            step, last_size = size / curvature, size
            for k in range(width):
                solution[k] += step * direction[k]
                residual[k] += step * minus_product[k]
        for k in range(width):
            free[owner, k] = solution[k]
