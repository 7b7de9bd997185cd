"""Dense Adam on two embedding tables, at the cost of only the rows that each batch touches.

While a row gets no gradient its moments decay geometrically, so all the steps it misses add up to
first / sqrt(second) times a sum that depends on the step numbers alone. The row catches up when it
is next read. Only Adam's epsilon is approximated, by holding it at its value of the last real step.
"""

from typing import Any

import numpy as np

from recbole_cdr_plugin.kernels.adam import BETA1, BETA2, EPSILON
from recbole_cdr_plugin.kernels.compiled import LANES, kernel, load, padded_width, root, splat, store

Array = Any
WEIGHT, FIRST, SECOND, GRADIENT = range(4)
RATE, FLOOR, DRIFT, FADE, DECAY1, DECAY2 = range(6)


def schedule(steps: int, learning_rate: float) -> np.ndarray:
    """Row t: step t's rate and epsilon, the drift still to come after it, and three factors to the t."""
    t = np.arange(steps + 301.0)  # the drift's terms fall below 1e-13 within 300 steps
    table = np.zeros((len(t), 6))
    table[1:, RATE] = learning_rate * np.sqrt(1 - BETA2 ** t[1:]) / (1 - BETA1 ** t[1:])
    table[:, FLOOR] = EPSILON * np.sqrt(1 - BETA2 ** np.maximum(t, 1))
    fade = BETA1 / np.sqrt(BETA2)
    table[:-300, DRIFT] = np.correlate(table[1:, RATE], fade ** np.arange(1, 301), "valid")
    powers = np.exp(np.outer(t, np.log([fade, BETA1, BETA2])).clip(-50))
    table[:, FADE:] = np.where(powers > 1e-14, powers, 0)  # subnormal numbers are slow
    return table.astype(np.float32)


def with_moments(weights: np.ndarray) -> np.ndarray:
    """[rows, width] weights as [rows, 4, padded width] state: weight, two moments and gradient."""
    state = np.zeros((len(weights), 4, padded_width(weights.shape[1])), np.float32)
    state[:, WEIGHT, : weights.shape[1]] = weights
    return state


@kernel
def adam_step(state: Array, row: int, step: int, table: Array) -> None:
    """Spend the row's gradient."""
    width = state.shape[2]
    for at in range(row * 4 * width, (row * 4 + 1) * width, LANES):
        gradient = load(state, at + GRADIENT * width)
        first = splat(BETA1) * load(state, at + FIRST * width) + splat(1 - BETA1) * gradient
        second = splat(BETA2) * load(state, at + SECOND * width) + splat(1 - BETA2) * gradient * gradient
        move = splat(table[step, RATE]) * first / (root(second) + splat(table[step, FLOOR]))
        store(state, at, load(state, at) - move)
        # Adding and taking off a constant flushes a moment to zero before it becomes subnormal.
        store(state, at + FIRST * width, first + splat(1e-25) - splat(1e-25))
        store(state, at + SECOND * width, second + splat(1e-28) - splat(1e-28))
        store(state, at + GRADIENT * width, splat(0))


@kernel
def _catch_up(state: Array, done: Array, rows: Array, step: int, table: Array) -> None:
    width = state.shape[2]
    for row in rows:
        missed = step - done[row]
        drift = table[done[row], DRIFT] - table[missed, FADE] * table[step, DRIFT]
        for at in range(row * 4 * width, (row * 4 + 1) * width, LANES):
            first, second = load(state, at + FIRST * width), load(state, at + SECOND * width)
            move = splat(drift) * first / (root(second) + splat(table[done[row], FLOOR]))
            store(state, at, load(state, at) - move)
            store(state, at + FIRST * width, first * splat(table[missed, DECAY1]))
            store(state, at + SECOND * width, second * splat(table[missed, DECAY2]))
        done[row] = step


@kernel
def factor_epoch(
    state: Array,
    head: Array,
    affine: bool,
    users: Array,
    items: Array,
    ratings: Array,
    batch_size: int,
    step: int,
    table: Array,
) -> float:
    """One pass over ratings in the given order; returns their mean squared error.

    `state` holds users' and items' rows. `head` has no rows for MF, the scale w for GMF, and
    for DNN (`affine`) the columns of A and then b. All rows are up to date at `step`, before and after.
    """
    width, k = state.shape[2], len(head) - 1
    done = np.full(len(state), step)
    x, towards = np.zeros(width, np.float32), np.zeros(width, np.float32)
    total = 0.0
    for first in range(0, len(users), batch_size):
        last = min(first + batch_size, len(users))
        _catch_up(state, done, users[first:last], step, table)
        _catch_up(state, done, items[first:last], step, table)
        for j in range(first, last):
            user, item = users[j] * 4 * width, items[j] * 4 * width
            for at in range(0, width, LANES):
                part = load(state, user + at)
                if affine:
                    part = load(head, k * 4 * width + at)
                    for c in range(k):
                        part = part + load(head, c * 4 * width + at) * splat(state[users[j], WEIGHT, c])
                elif len(head):
                    part = part * load(head, at)
                store(x, at, part)
            error = -ratings[j]
            for c in range(width):
                error += x[c] * state[items[j], WEIGHT, c]
            total += error * error
            slope = splat(2 * error / (last - first))
            for at in range(0, width, LANES):
                _add(state, item + GRADIENT * width + at, slope * load(x, at))
                back = slope * load(state, item + at)
                if affine:
                    store(towards, at, back)
                    _add(head, (k * 4 + GRADIENT) * width + at, back)
                    for c in range(k):
                        _add(head, (c * 4 + GRADIENT) * width + at, back * splat(state[users[j], WEIGHT, c]))
                elif len(head):
                    _add(head, GRADIENT * width + at, back * load(state, user + at))
                    _add(state, user + GRADIENT * width + at, back * load(head, at))
                else:
                    _add(state, user + GRADIENT * width + at, back)
            for c in range(k if affine else 0):
                back_to_user = np.float32(0)
                for r in range(k):
                    back_to_user += head[c, WEIGHT, r] * towards[r]
                state[users[j], GRADIENT, c] += back_to_user
        step += 1
        _step_once(state, done, users[first:last], step, table)
        _step_once(state, done, items[first:last], step, table)
        for row in range(len(head)):
            adam_step(head, row, step, table)
    _catch_up(state, done, np.arange(len(state)).astype(users.dtype), step, table)
    return total / len(users)


@kernel
def machine_epoch(
    state: Array,
    mean: Array,
    k: int,
    starts: Array,
    features: Array,
    shares: Array,
    users: Array,
    items: Array,
    ratings: Array,
    batch_size: int,
    step: int,
    table: Array,
) -> float:
    """The same for a factorization machine. A row of `state` is a feature's k factors and its weight.

    A user or item j has features[starts[j]:starts[j + 1]], with those `shares` as their values.
    """
    done, summed, total = np.full(len(state), step), np.zeros(k, np.float32), 0.0
    for first in range(0, len(users), batch_size):
        last = min(first + batch_size, len(users))
        for j in range(first, last):
            summed[:] = 0
            error = mean[0, WEIGHT, 0] - ratings[j]
            for owner in (users[j], items[j]):
                _catch_up(state, done, features[starts[owner] : starts[owner + 1]], step, table)
                for f in range(starts[owner], starts[owner + 1]):
                    error += shares[f] * state[features[f], WEIGHT, k]
                    for c in range(k):  # each feature pairs with the sum of those before it
                        part = shares[f] * state[features[f], WEIGHT, c]
                        error += part * summed[c]
                        summed[c] += part
            total += error * error
            slope = np.float32(2 * error / (last - first))
            mean[0, GRADIENT, 0] += slope
            for owner in (users[j], items[j]):
                for f in range(starts[owner], starts[owner + 1]):
                    row, share = features[f], shares[f]
                    state[row, GRADIENT, k] += slope * share
                    for c in range(k):
                        state[row, GRADIENT, c] += slope * share * (summed[c] - share * state[row, WEIGHT, c])
        step += 1
        for j in range(first, last):
            for owner in (users[j], items[j]):
                _step_once(state, done, features[starts[owner] : starts[owner + 1]], step, table)
        adam_step(mean, 0, step, table)
    _catch_up(state, done, np.arange(len(state)).astype(features.dtype), step, table)
    return total / len(users)


@kernel
def _step_once(state: Array, done: Array, rows: Array, step: int, table: Array) -> None:
    for row in rows:
        if done[row] < step:
            adam_step(state, row, step, table)
            done[row] = step


@kernel
def _add(array: Array, at: int, value: Any) -> None:
    store(array, at, load(array, at) + value)
