"""Interactions that fade. An age is the share of all interactions that are later, so it suits any clock."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.kernels.selection import bin_numbers

HALF_LIVES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, np.inf)
CUTS, PERIOD = (0.7, 0.8, 0.9), 0.1  # validation: each cut's past must predict the period after it
LIST_LENGTH = 20
N_AGES = 2000


def ages(interactions: Interactions) -> np.ndarray:
    """In steps of 1 / N_AGES. An interaction without a time is the oldest."""
    assert interactions.times is not None
    times = np.nan_to_num(interactions.times, nan=-np.inf)
    edges = np.sort(times)[np.arange(N_AGES) * len(times) // N_AGES]
    return N_AGES - bin_numbers(edges, times)


def faded(interactions: Interactions, half_life: float) -> Interactions:
    """With weights that halve in every `half_life`, and keep their sum."""
    before = np.ones(len(interactions)) if interactions.weights is None else interactions.weights
    by_age = 0.5 ** (np.arange(N_AGES + 1) / N_AGES / half_life)
    weights = before * by_age[ages(interactions)]
    return replace(interactions, weights=(weights * before.sum() / weights.sum()).astype(np.float32))


def best_half_life(interactions: Interactions) -> float:
    """The one whose bestsellers would have sold best after some earlier cuts."""
    steps, gains = ages(interactions), np.zeros(len(HALF_LIVES))
    shape = interactions.n_items, N_AGES + 1
    counts = coo_matrix((np.ones(len(steps)), (interactions.items, steps)), shape)
    all_ages, discounts = np.arange(N_AGES + 1) / N_AGES, 1 / np.log2(np.arange(LIST_LENGTH) + 2)
    for cut in CUTS:
        since_cut = all_ages - (1 - cut)
        in_period = (since_cut < 0) & (since_cut >= -PERIOD)
        fades = [np.where(since_cut >= 0, 0.5 ** (since_cut.clip(0) / life), 0) for life in HALF_LIVES]
        sold, *trends = (counts @ np.column_stack([in_period, *fades])).T.copy()
        for place, trend in enumerate(trends):
            best = _leaders(trend)
            gains[place] += sold[best] @ discounts[: len(best)] / max(sold.sum(), 1)
    # Neighbours help to judge a value, and of equal ones the longest wins.
    smooth = np.convolve(np.pad(gains, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    return HALF_LIVES[len(smooth) - 1 - int(np.argmax(smooth[::-1]))]


def _leaders(trend: np.ndarray) -> np.ndarray:
    """A list's items, best first. Ties go to the lower number."""
    length = min(LIST_LENGTH, len(trend))
    candidates = np.flatnonzero(trend >= np.partition(trend, -length)[-length])
    return candidates[np.argsort(-trend[candidates], kind="stable")[:length]]
