"""Data-parallel training over torch.distributed. With one process, each function does nothing.

Every process draws the same batches and takes its share of each, so that the summed gradient is
the one a single process would compute.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.kernels.collectives import combined, from_first, rank, world_size


def is_main_process() -> bool:
    return rank() == 0


def own_share(batch: Tensor) -> Tensor:
    """May be empty. Divide its summed loss by the size of the whole batch."""
    return batch[rank() :: world_size()]


def agreed(figure: float) -> float:
    """The main process's. Others may differ in the last bits, and must not stop at another step for it."""
    return from_first(np.array([figure], float)).item()


def sum_gradients(parameters: Iterable[nn.Parameter]) -> None:
    if world_size() == 1:
        return
    parameters = list(parameters)
    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
    for parameter, gradient in zip(parameters, combined(flat).split([p.numel() for p in parameters])):
        parameter.grad = gradient.view_as(parameter)


def copy_from_main(module: nn.Module) -> None:
    for tensor in module.state_dict().values():
        from_first(tensor)
