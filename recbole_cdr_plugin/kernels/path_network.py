"""The forward pass of CrossRank's meta network, which rounds alike in any batch."""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import LANES, kernel, load, splat, store

BLOCK = 64  # items scored together; all blocks are full, so that no score depends on its place


@kernel
def affine(inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Not by BLAS, whose rounding depends on the number of rows."""
    outputs = np.zeros((len(inputs), len(bias)), np.float32)
    for row in range(len(inputs)):
        outputs[row] = bias
        for j in range(len(weights)):
            for k in range(len(bias)):
                outputs[row, k] += inputs[row, j] * weights[j, k]
    return outputs


@kernel
def _combine(block: np.ndarray, weights: np.ndarray, bias: np.float32, out: np.ndarray) -> None:
    """out = bias + weights @ block, half a block at a time in registers."""
    for first in range(0, BLOCK, 4 * LANES):
        a = b = c = d = splat(bias)
        for feature in range(len(weights)):
            weight, at = splat(weights[feature]), feature * BLOCK + first
            a = a + weight * load(block, at)
            b = b + weight * load(block, at + LANES)
            c = c + weight * load(block, at + 2 * LANES)
            d = d + weight * load(block, at + 3 * LANES)
        for part, lanes in enumerate((a, b, c, d)):
            store(out, first + part * LANES, lanes)


@kernel
def network_scores(
    features: np.ndarray, linear: np.ndarray, hidden: np.ndarray, biases: np.ndarray, output: np.ndarray
) -> np.ndarray:
    n_users, n_features, n_items = features.shape
    scores = np.zeros((n_users, n_items), np.float32)
    block = np.zeros((n_features, BLOCK), np.float32)
    total, unit = np.zeros(BLOCK, np.float32), np.zeros(BLOCK, np.float32)
    for user in range(n_users):
        for first in range(0, n_items, BLOCK):
            count = min(BLOCK, n_items - first)
            for feature in range(n_features):
                for k in range(count):
                    block[feature, k] = features[user, feature, first + k]
            _combine(block, linear[user], np.float32(0), total)
            for h in range(len(hidden)):
                _combine(block, hidden[h], biases[user, h], unit)
                weight = output[user, h]
                for k in range(BLOCK):
                    total[k] += weight * max(unit[k], np.float32(0))
            scores[user, first : first + count] = total[:count]
    return scores
