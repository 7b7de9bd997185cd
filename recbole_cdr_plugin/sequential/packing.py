"""Short sequences laid end to end in rows, so that attention spends little on padding."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Packing:
    """Where the tokens of some sequences, given one sequence after another, lie in rows."""

    slots: Tensor  # [tokens], counted along the rows
    positions: Tensor  # [rows, width], within each token's own sequence; an empty slot has 0

    @classmethod
    def of(cls, lengths: Tensor) -> "Packing":
        first_slots, n_rows, width = _fill_rows(lengths.tolist())
        positions = positions_within(lengths)
        slots = lengths.new_tensor(first_slots).repeat_interleave(lengths) + positions
        in_rows = lengths.new_zeros(n_rows * width).index_copy_(0, slots, positions)
        return cls(slots, in_rows.view(n_rows, width))

    def pack(self, tokens: Tensor) -> Tensor:
        """[tokens, d] to [rows, width, d]."""
        rows = tokens.new_zeros(self.positions.numel(), tokens.shape[1]).index_copy_(0, self.slots, tokens)
        return rows.unflatten(0, self.positions.shape)

    def unpack(self, rows: Tensor) -> Tensor:
        return rows.flatten(0, 1).index_select(0, self.slots)

    def visible(self) -> Tensor:
        """[rows, query, key]: a token sees itself and what precedes it in its own sequence."""
        columns = torch.arange(self.positions.shape[1], device=self.positions.device)
        distance = columns[:, None] - columns
        return (distance >= 0) & (distance <= self.positions[:, :, None])


def positions_within(lengths: Tensor) -> Tensor:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    starts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
    return torch.arange(len(starts), device=lengths.device) - starts


def _fill_rows(lengths: list[int]) -> tuple[list[int], int, int]:
    """Each sequence's first slot, and the rows' number and width.

    A row takes the longest sequence that is left, and then the shortest ones while they fit.
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    width = max(lengths, default=1)
    first_slots = [0] * len(lengths)
    n_rows = shortest = 0
    while shortest < len(order):
        longest = order.pop()
        first_slots[longest], used = n_rows * width, lengths[longest]
        while shortest < len(order) and used + lengths[order[shortest]] <= width:
            first_slots[order[shortest]] = n_rows * width + used
            used += lengths[order[shortest]]
            shortest += 1
        n_rows += 1
    return first_slots, n_rows, width
