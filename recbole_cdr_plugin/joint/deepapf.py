"""DeepAPF (Yan et al., IJCAI 2019): attention between a user's shared vector and that of the domain."""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.joint.domains import Domains
from recbole_cdr_plugin.joint.network import Network
from recbole_cdr_plugin.joint.tables import common_table, own_tables


class DeepAPF(Network):
    """Where the domains are linked by items, it is the items that have two vectors."""

    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width = config.embedding_size
        self.nodes, partners = domains.linked
        self.shared, self.own = common_table(self.nodes, width), own_tables(self.nodes, width)
        self.partners = own_tables(partners, width)
        self.attention = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, 1, bias=False)
        )
        self.output = nn.Parameter(torch.ones(width))
        self.serves_cold_users = not domains.links_items

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        linked, partners = (items, users) if self.domains.links_items else (users, items)
        nodes, partner = self.nodes[domain], self.partners[domain](partners)
        shared, own = self.shared(nodes.common[linked]) * partner, self.own[domain](linked) * partner
        own_weight = (self.attention(own) - self.attention(shared))[..., 0].sigmoid()  # a softmax of two
        own_weight = own_weight * (nodes.degrees[linked] > 0)
        return torch.lerp(shared @ self.output, own @ self.output, own_weight)
