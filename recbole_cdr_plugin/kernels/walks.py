"""Walks the table of neighbours from users' histories.

`histories` is their starts, columns, strengths and recencies; `table` is the neighbours and similarities.
"""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel
from recbole_cdr_plugin.kernels.neighbours import COSINE, RECENT, TOGETHER
from recbole_cdr_plugin.kernels.selection import largest

N_SEEDS = 64  # the best items of the first step, from which the second one starts

WALKS = ("source_sum", "source_best", "target_sum", "target_best", "next", "lately", "second_step")
SOURCE_SUM, SOURCE_BEST, TARGET_SUM, TARGET_BEST, NEXT, LATELY, SECOND_STEP = range(len(WALKS))
# How much of the proposal goes to the first step, to what its users took lately, and to the second step.
PROPOSAL_SHARES = (0.25, 0.1, 0.1)


@kernel
def find_seeds(histories: tuple, table: tuple, n_targets: int) -> tuple[np.ndarray, np.ndarray]:
    starts, columns, strengths, _ = histories
    neighbours, similarities = table
    seeds = np.zeros((len(starts) - 1, N_SEEDS), np.int32)
    weights = np.zeros(seeds.shape, np.float32)
    sums = np.zeros(n_targets, np.float32)
    touched = np.zeros(n_targets + 1, np.int32)
    for user in range(len(seeds)):
        n_touched = 0
        for row in range(starts[user], starts[user + 1]):
            for place, item in enumerate(neighbours[columns[row]]):
                cosine = similarities[columns[row], place, COSINE]
                touched[n_touched] = item
                n_touched += sums[item] == 0 and cosine > 0
                sums[item] += strengths[row] * cosine
        for column in columns[starts[user] : starts[user + 1]]:
            if column < n_targets:
                sums[column] = 0
        reached = touched[:n_touched]
        for place, slot in enumerate(largest(sums[reached], N_SEEDS)):
            seeds[user, place] = reached[slot]
            weights[user, place] = sums[reached[slot]]
        sums[reached] = 0
    return seeds, weights


@kernel
def walk_scores(
    histories: tuple,
    table: tuple,
    n_targets: int,
    seeds: np.ndarray,
    seed_weights: np.ndarray,
    items: np.ndarray,
    n_items: int,
) -> np.ndarray:
    starts, columns, strengths, recencies = histories
    neighbours, similarities = table
    scores = np.zeros((len(items), len(WALKS), items.shape[1]), np.float32)
    slots = np.zeros(n_items, np.int32)  # slot 0 takes what falls on items that were not asked for
    for user in range(len(items)):
        sums = np.zeros((items.shape[1] + 1, len(WALKS)), np.float32)
        for position, item in enumerate(items[user]):
            slots[item] = position + 1
        for row in range(starts[user], starts[user + 1]):
            column = columns[row]
            total, best = (TARGET_SUM, TARGET_BEST) if column < n_targets else (SOURCE_SUM, SOURCE_BEST)
            for place in range(neighbours.shape[1]):
                slot = slots[neighbours[column, place]]
                if slot:
                    cosine = strengths[row] * similarities[column, place, COSINE]
                    sums[slot, total] += cosine
                    sums[slot, best] = max(sums[slot, best], cosine)
                    sums[slot, NEXT] += recencies[row] * similarities[column, place, TOGETHER]
                    sums[slot, LATELY] += strengths[row] * similarities[column, place, RECENT]
        for seed, weight in zip(seeds[user], seed_weights[user]):
            for place in range(neighbours.shape[1]):
                sums[slots[neighbours[seed, place]], SECOND_STEP] += (
                    weight * similarities[seed, place, COSINE]
                )
        for position, item in enumerate(items[user]):
            for walk in range(len(WALKS)):
                scores[user, walk, position] = sums[slots[item], walk]
        slots[items[user]] = 0
    return scores


@kernel
def _spread(
    table: tuple, kind: int, columns: np.ndarray, weights: np.ndarray, share: float, into: np.ndarray
) -> None:
    """Divide `share` among the neighbours of `columns`."""
    neighbours, similarities = table
    total = 0.0
    for column, weight in zip(columns, weights):
        for place in range(neighbours.shape[1]):
            total += weight * similarities[column, place, kind]
    if total == 0:
        return
    for column, weight in zip(columns, weights):
        scale = share * weight / total
        for place in range(neighbours.shape[1]):
            into[neighbours[column, place]] += scale * similarities[column, place, kind]


@kernel
def propose_neighbours(
    histories: tuple, table: tuple, seeds: np.ndarray, seed_weights: np.ndarray, proposal: np.ndarray
) -> None:
    starts, columns, strengths, _ = histories
    for user in range(len(proposal)):
        own = slice(starts[user], starts[user + 1])
        _spread(table, COSINE, columns[own], strengths[own], PROPOSAL_SHARES[0], proposal[user])
        _spread(table, RECENT, columns[own], strengths[own], PROPOSAL_SHARES[1], proposal[user])
        _spread(table, COSINE, seeds[user], seed_weights[user], PROPOSAL_SHARES[2], proposal[user])
