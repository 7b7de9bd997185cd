"""Batches of windows: stretches of a history in which every item is predicted from those before it."""

import numpy as np
import torch
from torch import Tensor


def draw_batches(
    places: np.ndarray, max_length: int, batch_size: int, rng: np.random.Generator
) -> list[Tensor]:
    """One epoch, as [windows, 2] tensors of first target's place and length, with each target once.

    `places` is `SequenceDataset.target_places()`. A user's first item is never a target, so a gap
    parts every two users. A batch holds about `batch_size` targets.
    """
    windows = rng.permutation(_cut_windows(places, max_length, rng))
    n_batches = -(-len(places) // batch_size)
    n_before = windows[:, 1].cumsum() - windows[:, 1]
    _, sizes = np.unique(n_before * n_batches // len(places), return_counts=True)
    return list(torch.from_numpy(windows).split(sizes.tolist()))


def _cut_windows(places: np.ndarray, max_length: int, rng: np.random.Generator) -> np.ndarray:
    """A history that is too long is cut at random, so that no target always lacks its context."""
    begins_history = np.diff(places, prepend=-1) > 1
    history = begins_history.cumsum() - 1
    lengths = np.bincount(history)
    shifts = np.where(lengths > max_length, rng.integers(max_length, size=len(lengths)), 0)
    steps = places - places[begins_history][history] + shifts[history]
    firsts = np.flatnonzero(begins_history | (steps % max_length == 0))
    return np.column_stack([places[firsts], np.diff(firsts, append=len(places))])
