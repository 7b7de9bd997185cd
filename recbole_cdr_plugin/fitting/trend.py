"""Interactions that fade. An age is the share of all interactions that are later, so it suits any clock."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from recbole_cdr_plugin.core.interactions import Interactions

HALF_LIVES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, np.inf)
CUTS, PERIOD = (0.7, 0.8, 0.9), 0.1  # validation: each cut's past must predict the period after it
LIST_LENGTH = 20
N_AGES = 2000


def ages(interactions: Interactions) -> np.ndarray:
    """In steps of 1 / N_AGES. An interaction without a time is the oldest."""
    assert interactions.times is not None
    times = np.nan_to_num(interactions.times, nan=-np.inf)
    edges = np.sort(times)[np.arange(N_AGES) * len(times) // N_AGES]
    return N_AGES - np.searchsorted(edges, times, side="right")


def faded(interactions: Interactions, half_life: float) -> Interactions:
    """With weights that halve in every `half_life`, and keep their sum."""
    before = np.ones(len(interactions)) if interactions.weights is None else interactions.weights
    weights = before * 0.5 ** (ages(interactions) / N_AGES / half_life)
    return replace(interactions, weights=(weights * before.sum() / weights.sum()).astype(np.float32))


def best_half_life(interactions: Interactions) -> float:
    """The one whose bestsellers would have sold best after some earlier cuts."""
    steps, gains = ages(interactions), np.zeros(len(HALF_LIVES))
    counts = csr_matrix(
        (np.ones(len(steps)), (interactions.items, steps)), (interactions.n_items, N_AGES + 1)
    )
    all_ages, discounts = np.arange(N_AGES + 1) / N_AGES, 1 / np.log2(np.arange(LIST_LENGTH) + 2)
    for cut in CUTS:
        since_cut = all_ages - (1 - cut)
        sold = counts @ ((since_cut < 0) & (since_cut >= -PERIOD))
        for place, half_life in enumerate(HALF_LIVES):
            trend = counts @ np.where(since_cut >= 0, 0.5 ** (since_cut.clip(0) / half_life), 0)
            best = np.argsort(-trend, kind="stable")[:LIST_LENGTH]
            gains[place] += sold[best] @ discounts[: len(best)] / max(sold.sum(), 1)
    # Neighbours help to judge a value, and of equal ones the longest wins.
    smooth = np.convolve(np.pad(gains, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    return HALF_LIVES[len(smooth) - 1 - int(np.argmax(smooth[::-1]))]
