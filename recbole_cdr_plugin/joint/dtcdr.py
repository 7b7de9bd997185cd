"""DTCDR (Zhu et al., CIKM 2019): a perceptron for each domain, on the maximum of both domains' vectors."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import BOTH, SOURCE, Domains, Nodes, other
from recbole_cdr_plugin.joint.network import Network
from recbole_cdr_plugin.joint.tables import own_tables
from recbole_cdr_plugin.sequential.dropout import Dropout


class Combined(nn.Module):
    """The element-wise maximum of a user's or an item's vectors in the domains where it has rows."""

    def __init__(self, nodes: tuple[Nodes, Nodes], width: int) -> None:
        super().__init__()
        self.nodes, self.tables = nodes, own_tables(nodes, width)

    def forward(self, domain: int, numbers: Tensor) -> Tensor:
        nodes, here = self.nodes[domain], self.tables[domain](numbers)
        if not nodes.has_twins:
            return here
        twins = nodes.twins[numbers]
        there = self.tables[other(domain)](twins)
        is_in_both = (nodes.degrees[numbers] > 0) & (twins > 0)
        return torch.where(is_in_both[..., None], here.maximum(there), here + there)  # a missing one is zero


class Perceptron(nn.Module):
    """The first layer is in two halves, so that a list of all items costs a sum for each pair."""

    def __init__(self, width: int, sizes: list[int], dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.of_users, self.of_items = nn.Linear(width, sizes[0]), nn.Linear(width, sizes[0], bias=False)
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.output = nn.Linear(sizes[-1], 1)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            else:
                nn.init.kaiming_normal_(parameter)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        hidden = (self.of_users(self.dropout(users)) + self.of_items(self.dropout(items))).relu_()
        for layer in self.layers:
            hidden = layer(self.dropout(hidden)).relu_()
        return self.output(hidden)[..., 0]


class DTCDR(Network):
    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width = config.embedding_size
        self.users, self.items = Combined(domains.users, width), Combined(domains.items, width)
        self.perceptrons = nn.ModuleList(
            Perceptron(width, config.mlp_hidden_size, config.dropout_prob) for _ in BOTH
        )

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        return self.perceptrons[domain](self.users(domain, users), self.items(domain, items))

    def batch_loss(self, batch: Batch) -> Tensor:
        weight = self.config.alpha if batch.domain == SOURCE else 1 - self.config.alpha
        return weight * super().batch_loss(batch)
