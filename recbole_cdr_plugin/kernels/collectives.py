"""Exchanges of arrays and tensors among the processes of torch.distributed. Alone, they do nothing.

Every process must make the same calls, in the same order.
"""

import sys
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from recbole_cdr_plugin.core.interactions import starts_of

Table = TypeVar("Table", bound=Any)  # a NumPy array or a torch tensor


def gathered(own: Table) -> Table:
    """Every process's rows of a table, one after the other."""
    if world_size() == 1:
        return own
    lengths = np.zeros(world_size(), np.int64)
    lengths[rank()] = len(own)
    ends = starts_of(combined(lengths)).tolist()
    shape = ends[-1], *own.shape[1:]
    whole: Any = np.empty(shape, own.dtype) if isinstance(own, np.ndarray) else own.new_empty(shape)
    parts = [whole[first:last] for first, last in pairwise(ends)]
    parts[rank()][:] = own
    transfers = [
        _group().broadcast(_tensor(part), owner, async_op=True)
        for owner, part in enumerate(parts)
        if len(part)
    ]
    for transfer in transfers:
        transfer.wait()
    return whole


def combined(own: Table, operation: str = "SUM") -> Table:
    """The SUM, MIN or MAX over the processes, in place."""
    if world_size() > 1:
        _group().all_reduce(_tensor(own), getattr(_group().ReduceOp, operation))
    return own


def summed_by(keys: np.ndarray, weights: np.ndarray, n_keys: int) -> np.ndarray:
    """np.bincount over the processes."""
    return combined(np.bincount(keys, weights, n_keys).astype(float))  # with no keys it gives integers


def from_first(own: Table) -> Table:
    """The first process's, in place."""
    if world_size() > 1:
        _group().broadcast(_tensor(own), 0)
    return own


def rank() -> int:
    return _group().get_rank() if _group() else 0


def world_size() -> int:
    return _group().get_world_size() if _group() else 1


def exchanged(sent: np.ndarray, n_sent: list[int], n_received: list[int]) -> np.ndarray:
    """Send each process its run of `sent`, and get a run from each."""
    received = np.empty(sum(n_received), sent.dtype)
    _group().all_to_all_single(_tensor(received), _tensor(sent), n_received, n_sent)
    return received


def _tensor(table: Any) -> Any:
    return sys.modules["torch"].from_numpy(table) if isinstance(table, np.ndarray) else table


def _group() -> Any:
    """Without importing torch: a process that has not is alone."""
    dist = sys.modules.get("torch.distributed")
    return dist if dist and dist.is_available() and dist.is_initialized() else None
