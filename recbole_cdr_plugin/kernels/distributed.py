"""Data-parallel training over torch.distributed. With one process, each function does nothing.

Every process draws the same batches and takes its share of each, so that the summed gradient is
the one a single process would compute.
"""

from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor, nn


def is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized()


def is_main_process() -> bool:
    return not is_distributed() or dist.get_rank() == 0


def own_share(batch: Tensor) -> Tensor:
    """May be empty. Divide its summed loss by the size of the whole batch."""
    return batch[dist.get_rank() :: dist.get_world_size()] if is_distributed() else batch


def summed(tensor: Tensor) -> Tensor:
    """Over the processes, in place."""
    if is_distributed():
        dist.all_reduce(tensor)
    return tensor


def agreed(figure: float) -> float:
    """The main process's. Others may differ in the last bits, and must not stop at another step for it."""
    return summed(torch.tensor(figure if is_main_process() else 0, dtype=torch.float64)).item()


def sum_gradients(parameters: Iterable[nn.Parameter]) -> None:
    if not is_distributed():
        return
    parameters = list(parameters)
    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
    dist.all_reduce(flat)
    for parameter, gradient in zip(parameters, flat.split([p.numel() for p in parameters])):
        parameter.grad = gradient.view_as(parameter)


def copy_from_main(module: nn.Module) -> None:
    if is_distributed():
        for tensor in module.state_dict().values():
            dist.broadcast(tensor, 0)
