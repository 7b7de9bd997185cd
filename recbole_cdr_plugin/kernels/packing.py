"""torch weights packed into the state of the compiled Adam, and back after each epoch."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.kernels.collectives import world_size
from recbole_cdr_plugin.kernels.lazy_adam import WEIGHT, schedule, with_moments


def can_compile(weights: Tensor) -> bool:
    return weights.device.type == "cpu" and world_size() == 1


class PackedWeights:
    """Weights in one state. A block's matrices stand side by side, and each block below the last."""

    def __init__(self, *blocks: Sequence[Tensor]) -> None:
        self.blocks = [[part.detach() for part in block] for block in blocks]
        self.state = with_moments(torch.cat([torch.cat(block, 1) for block in self.blocks]).numpy())

    def unpack(self) -> None:
        weights = torch.as_tensor(self.state[:, WEIGHT]).split([len(block[0]) for block in self.blocks])
        for block, rows in zip(self.blocks, weights):
            for part in block:
                part.copy_(rows[:, : part.shape[1]])
                rows = rows[:, part.shape[1] :]


def epoch_arguments(
    columns: Sequence[np.ndarray], shuffles: Iterable[np.ndarray], epochs: int, batch_size: int, rate: float
) -> Iterator[tuple[Any, ...]]:
    """For each epoch, what every kernel's arguments end with. `columns` are users, items and ratings."""
    steps = ceil(len(columns[0]) / batch_size)
    table = schedule(steps * epochs, rate)
    for epoch, order in enumerate(shuffles):
        yield *(column[order] for column in columns), batch_size, epoch * steps, table
