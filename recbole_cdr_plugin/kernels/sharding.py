"""A sparse matrix of which each process holds only a share. Alone, a process has it all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_cdr_plugin.core.interactions import Interactions, starts_of
from recbole_cdr_plugin.kernels.collectives import Table, combined, exchanged, rank, world_size
from recbole_cdr_plugin.kernels.compiled import even_slices
from recbole_cdr_plugin.kernels.selection import group_by_key

ROW_COST = 8  # what solving for a row costs besides its entries, in entries
BLOCK_COST, FEWEST_BLOCKS, MOST_BLOCKS = 50_000, 4, 2048


@dataclass(frozen=True)
class Blocks:
    """All rows, cut into blocks of about equal work. Each process owns a run of blocks.

    The cuts do not depend on the number of processes, so neither does arithmetic that goes by blocks.
    """

    starts: np.ndarray  # of every row's entries, in the whole matrix

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def _cuts(self) -> np.ndarray:
        cost = self.starts + ROW_COST * starts_of(self.counts > 0)
        n_blocks = min(max(int(cost[-1]) // BLOCK_COST, FEWEST_BLOCKS), MOST_BLOCKS)
        return np.array([0, *(last for _, last in even_slices(cost, n_blocks))])

    @cached_property
    def _first_blocks(self) -> np.ndarray:
        """Of each process, and one past the last."""
        return np.arange(world_size() + 1) * (len(self._cuts) - 1) // world_size()

    @property
    def ends(self) -> np.ndarray:
        """Process r owns the rows from ends[r] to ends[r + 1]."""
        return self._cuts[self._first_blocks]

    @property
    def own(self) -> slice:
        return slice(*self.ends[rank() : rank() + 2].tolist())

    @property
    def own_blocks(self) -> list[slice]:
        """Counted from this process's first row."""
        first, last = self._first_blocks[rank() : rank() + 2]
        cuts = (self._cuts[first : last + 1] - self._cuts[first]).tolist()
        return list(map(slice, cuts, cuts[1:]))


class Transposition:
    """Takes entries from the processes that own their rows to those that own their columns.

    Args:
        rows: The blocks of the rows.
        columns: The column of each entry of this process's rows.
        n_columns: Of the whole matrix.

    Attributes:
        blocks: Those of the columns.
        starts: Of this process's columns.
        rows: The row of each of their entries, in ascending order.
    """

    def __init__(self, rows: Blocks, columns: np.ndarray, n_columns: int) -> None:
        sent_starts = starts_of(np.bincount(columns, minlength=n_columns))
        self.blocks = Blocks(combined(sent_starts.copy()))
        self.starts = starts_of(self.blocks.counts[self.blocks.own])
        self._sending_order = group_by_key(columns, sent_starts)
        if world_size() > 1:
            self._n_sent = np.diff(sent_starts[self.blocks.ends]).tolist()
            one_each = [1] * world_size()
            self._n_received = exchanged(np.array(self._n_sent), one_each, one_each).tolist()
            self._receiving_order = group_by_key(self._received(columns) - self.blocks.own.start, self.starts)
        own_rows = np.arange(rows.own.start, rows.own.stop, dtype=np.int32)
        self.rows = self(own_rows.repeat(rows.counts[rows.own]))

    def __call__(self, entries: np.ndarray) -> np.ndarray:
        """From a number for each entry of this process's rows, one for each entry of its columns."""
        if world_size() == 1:
            return entries.take(self._sending_order)
        return self._received(entries).take(self._receiving_order)

    def _received(self, entries: np.ndarray) -> np.ndarray:
        return exchanged(entries.take(self._sending_order), self._n_sent, self._n_received)


@dataclass(frozen=True)
class Shard:
    """This process's users with their interactions, or once `transposed` its items."""

    own: Interactions
    blocks: Blocks

    @classmethod
    def of(cls, whole: Interactions) -> "Shard":
        blocks = Blocks(whole.starts)
        return cls(whole if world_size() == 1 else whole.span(blocks.own), blocks)

    @cached_property
    def transposed(self) -> "Shard":
        if world_size() == 1:
            return Shard.of(self.own.transposed)
        moved = Transposition(self.blocks, self.own.items, self.own.n_items)
        values, n_users = moved(self.own.values), len(self.blocks.counts)
        weights = None if self.own.weights is None else moved(self.own.weights)
        return Shard(Interactions(moved.starts, moved.rows, values, n_users, None, weights), moved.blocks)

    def own_rows(self, table: Table) -> Table:
        """Of a table with a row for everyone, or with one row that stands for all."""
        return table if len(table) == 1 else table[self.blocks.own]
