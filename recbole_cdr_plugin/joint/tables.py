"""Embedding tables of which a training step touches only the rows that it reads."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.joint.domains import Nodes
from recbole_cdr_plugin.kernels.adam import adam_update
from recbole_cdr_plugin.kernels.collectives import combined


def initial_vectors(degrees: Tensor, width: int, spread: float = 0.005) -> Tensor:
    """Zero for whoever has no interactions, and so will not be trained."""
    return spread * torch.randn(len(degrees), width) * (degrees.cpu() > 0)[:, None]


class Table(nn.Module):
    """Its weight is no parameter: `RowAdam` trains it from the `reads` of a step. Row 0 stays zero."""

    weight: Tensor

    def __init__(self, degrees: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("weight", initial_vectors(degrees, width))
        self.reads: list[tuple[Tensor, Tensor]] = []

    def forward(self, numbers: Tensor) -> Tensor:
        vectors = functional.embedding(numbers, self.weight)
        if self.training:
            self.reads.append((numbers, vectors.requires_grad_()))
        return vectors


def own_tables(nodes: Iterable[Nodes], width: int) -> nn.ModuleList:
    """A table for each domain."""
    return nn.ModuleList(Table(part.degrees, width) for part in nodes)


def common_table(nodes: Iterable[Nodes], width: int) -> Table:
    """One table for both domains, which is read at `Nodes.common`."""
    rows, degrees = (torch.cat(parts) for parts in zip(*((part.common, part.degrees) for part in nodes)))
    return Table(degrees.new_zeros(int(rows.max()) + 1).index_add(0, rows, degrees), width)


class RowAdam:
    """Adam in which a row and its moments stand still until it is read again, as in torch's SparseAdam."""

    def __init__(self, table: Table, learning_rate: float) -> None:
        self.table, self.learning_rate = table, learning_rate
        self.state = table.weight, torch.zeros_like(table.weight), torch.zeros_like(table.weight)
        self.steps = table.weight.new_zeros(())

    @torch.no_grad()
    def step(self) -> None:
        rows, gradient = self._gradient()
        weight, first, second = parts = [whole.index_select(0, rows) for whole in self.state]
        adam_update([weight], [gradient], [first], [second], [self.steps], self.learning_rate)
        for whole, part in zip(self.state, parts):
            whole.index_copy_(0, rows, part)

    def _gradient(self) -> tuple[Tensor, Tensor]:
        """The rows that any process read, beginning with row 0, and their summed gradients."""
        weight = self.table.weight
        reads = [(numbers.flatten(), v.grad) for numbers, v in self.table.reads if v.grad is not None]
        self.table.reads.clear()
        is_read = weight.new_zeros(len(weight))
        is_read[0] = 1
        for numbers, _ in reads:
            is_read.index_fill_(0, numbers, 1)
        is_read = combined(is_read) > 0
        rows, places = is_read.nonzero()[:, 0], is_read.cumsum(0) - 1
        gradient = weight.new_zeros(len(rows), weight.shape[1])
        for numbers, part in reads:
            gradient.index_add_(0, places[numbers], part.flatten(end_dim=-2))
        gradient[0] = 0
        return rows, combined(gradient)
