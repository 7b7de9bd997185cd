"""DIF-SR's attention: each stream scores the keys on its own, and only items give values."""

import math

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.sequential.dropout import Dropout


class SumFusion(nn.Module):
    """A fusion weights each stream's scores. They are linear in its queries, so it scales those.

    Queries are [rows, heads, width, head size]. No weight reads a key, which keeps fusions causal.
    """

    def __init__(self, head_sizes: list[int], n_heads: int) -> None:
        super().__init__()

    def forward(self, queries: list[Tensor]) -> list[Tensor]:
        return queries


class ConcatFusion(nn.Module):
    """For each head, a linear layer over the streams' scores of one query and one key."""

    def __init__(self, head_sizes: list[int], n_heads: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(len(head_sizes), n_heads))

    def forward(self, queries: list[Tensor]) -> list[Tensor]:
        return [query * weight[:, None, None] for query, weight in zip(queries, self.weights)]


class GateFusion(nn.Module):
    """At each position and head, a softmax over the streams, scaled so that equal shares are the sum."""

    def __init__(self, head_sizes: list[int], n_heads: int) -> None:
        super().__init__()
        self.energies = nn.ModuleList(nn.Linear(size, 1) for size in head_sizes)

    def forward(self, queries: list[Tensor]) -> list[Tensor]:
        shares = torch.stack([energy(query) for energy, query in zip(self.energies, queries)]).softmax(0)
        return [query * weight for query, weight in zip(queries, shares * len(queries))]


FUSIONS = {"sum": SumFusion, "concat": ConcatFusion, "gate": GateFusion}


class DecoupledAttention(nn.Module):
    """`widths` are those of the streams, the item stream first."""

    def __init__(self, widths: list[int], n_heads: int, fusion_type: str, dropout_prob: float) -> None:
        super().__init__()
        head_sizes = [math.ceil(width / n_heads) for width in widths]
        shapes = [(width, n_heads * size) for width, size in zip(widths, head_sizes)]
        self.n_heads, self.scale = n_heads, head_sizes[0] ** -0.5
        self.queries = nn.ModuleList(nn.Linear(*shape) for shape in shapes)
        # A key's bias would add the same to a whole row of scores, which the softmax ignores.
        self.keys = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in shapes)
        self.values = nn.Linear(*shapes[0])
        self.output = nn.Linear(self.values.out_features, widths[0])
        self.fusion = FUSIONS[fusion_type](head_sizes, n_heads)
        self.dropout = Dropout(dropout_prob)

    def forward(self, streams: list[Tensor], mask: Tensor) -> Tensor:
        """`mask` is added to the scores: 0 where a query may see a key, and minus infinity elsewhere."""
        queries = self.fusion(
            [self._heads(project(stream)) for project, stream in zip(self.queries, streams)]
        )
        keys = [self._heads(project(stream)) for project, stream in zip(self.keys, streams)]
        # One product of the joined queries and keys is the sum of every stream's score matrix.
        scores = torch.cat(queries, -1) @ torch.cat(keys, -1).mT
        weights = self.dropout(mask.add(scores, alpha=self.scale).softmax(-1))
        mixed = weights @ self._heads(self.values(streams[0]))
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _heads(self, stream: Tensor) -> Tensor:
        return stream.unflatten(-1, (self.n_heads, -1)).transpose(1, 2)
