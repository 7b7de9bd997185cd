"""Implicit ALS's least squares by conjugate gradients, where the fixed side's Gram matrix is diagonal."""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel

CONVERGED = 1e-12


@kernel
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@kernel
def _add_scaled(total: np.ndarray, scale: np.float32, vector: np.ndarray) -> None:
    for k in range(len(total)):
        total[k] += scale * vector[k]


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
    scratch = np.zeros((5, width), np.float32)
    diagonal, residual, scaled, direction, product = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    for owner in range(len(free)):
        solution = free[owner]
        for k in range(width):
            diagonal[k] = gram[k] + penalties[owner]
            residual[k] = -diagonal[k] * solution[k]
            direction[k] = 0
        for row in range(starts[owner], starts[owner + 1]):
            vector = fixed[columns[row]]
            error = np.float32(1) + confidences[row] * (np.float32(1) - dot(vector, solution))
            _add_scaled(residual, error, vector)
        last_size = np.float32(1)
        for _ in range(steps):
            for k in range(width):
                scaled[k] = residual[k] / diagonal[k]
            size = dot(residual, scaled)
            if size < CONVERGED:
                break
            for k in range(width):
                direction[k] = scaled[k] + size / last_size * direction[k]
                product[k] = diagonal[k] * direction[k]
            for row in range(starts[owner], starts[owner + 1]):
                vector = fixed[columns[row]]
                _add_scaled(product, confidences[row] * dot(vector, direction), vector)
            step = size / dot(direction, product)
            _add_scaled(solution, step, direction)
            _add_scaled(residual, -step, product)
            last_size = size
