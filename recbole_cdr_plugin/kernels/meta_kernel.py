"""One epoch of the published PTUPCDR bridge, with its gradients written out.

Its batches are so small that autograd spends several times as long on bookkeeping as on arithmetic.
"""

from typing import Any

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel
from recbole_cdr_plugin.kernels.lazy_adam import GRADIENT, WEIGHT, adam_step

Array = Any


@kernel
def _layers(flat: Array, k: int, hidden: int) -> tuple[Array, Array, Array, Array]:
    """Each layer as [inputs + 1, outputs], with its bias last. The attention's score has no bias."""
    a = (k + 1) * k
    b = a + k
    c = b + (k + 1) * hidden
    generate = flat[c : c + (hidden + 1) * k * k].reshape(hidden + 1, k * k)
    return flat[:a].reshape(k + 1, k), flat[a:b], flat[b:c].reshape(k + 1, hidden), generate


@kernel
def meta_epoch(
    state: Array,
    hidden: int,
    vectors: Array,
    histories: Array,
    lengths: Array,
    source_items: Array,
    target_items: Array,
    users: Array,
    items: Array,
    ratings: Array,
    batch_size: int,
    step: int,
    table: Array,
) -> float:
    """`state` is one row of lazy_adam.with_moments. Returns the mean squared error."""
    k, zero = vectors.shape[1], np.float32(0)
    look, score, expand, generate = _layers(state[0, WEIGHT], k, hidden)
    d_look, d_score, d_expand, d_generate = _layers(state[0, GRADIENT], k, hidden)
    total = 0.0
    for first in range(0, len(users), batch_size):
        batch = users[first : first + batch_size]
        n, starts = len(batch), np.zeros(len(batch) + 1, np.uintp)
        for b in range(n):
            starts[b + 1] = starts[b] + np.uintp(lengths[batch[b]])
        tokens = np.ones((int(np.intp(starts[n])) + 1, k + 1), np.float32)  # a spare, as BLAS wants a row
        for b in range(n):
            for j in range(lengths[batch[b]]):
                past, token = source_items[histories[batch[b], j]], tokens[np.intp(starts[b]) + j]
                for c in range(k):
                    token[c] = past[c]

        seen = np.maximum(tokens @ look, zero)
        weights = seen @ score
        pooled = np.zeros((n, k + 1), np.float32)
        for b in range(n):
            pooled[b, k] = 1
            if lengths[batch[b]]:
                own = weights[starts[b] : starts[b + 1]]
                top, norm = own.max(), zero
                for j in range(len(own)):
                    own[j] = np.exp(own[j] - top)
                    norm += own[j]
                for t in range(starts[b], starts[b + 1]):
                    weights[t] /= norm
                    for c in range(k):
                        pooled[b, c] += weights[t] * tokens[t, c]
        before, inner = pooled @ expand, np.ones((n, hidden + 1), np.float32)
        for b in range(n):
            for c in range(hidden):
                inner[b, c] = max(before[b, c], zero)
        bridges = (inner @ generate).reshape(n, k, k)

        for b in range(n):  # each bridge is replaced by its gradient
            x, v, error = vectors[batch[b]], target_items[items[first + b]], -ratings[first + b]
            for r in range(k):
                for c in range(k):
                    error += x[r] * bridges[b, r, c] * v[c]
            total += error * error
            for r in range(k):
                for c in range(k):
                    bridges[b, r, c] = np.float32(2 / n) * error * x[r] * v[c]
        d_bridges = bridges.reshape(n, k * k)
        np.dot(inner.T, d_bridges, d_generate)
        d_before = (d_bridges @ generate[:hidden].T) * (before > 0)
        np.dot(pooled.T, d_before, d_expand)
        d_pooled = d_before @ expand[:k].T
        d_weights = np.zeros(len(tokens), np.float32)
        for b in range(n):
            for t in range(starts[b], starts[b + 1]):
                pull = zero
                for c in range(k):
                    pull += d_pooled[b, c] * (tokens[t, c] - pooled[b, c])
                d_weights[t] = weights[t] * pull
        np.dot(seen.T, d_weights, d_score)
        for t in range(len(tokens)):
            for c in range(k):
                seen[t, c] = d_weights[t] * score[c] * (seen[t, c] > 0)
        np.dot(tokens.T, seen, d_look)
        step += 1
        adam_step(state, 0, step, table)
    return total / len(users)
