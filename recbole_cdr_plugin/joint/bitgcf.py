"""BiTGCF (Liu et al., CIKM 2020): graph convolutions in both domains, which meet after each layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import BOTH, TARGET, Domains, Nodes, other
from recbole_cdr_plugin.joint.graph import NeighbourSum
from recbole_cdr_plugin.joint.layers import cross_entropy, inner, rows_of, squared_length
from recbole_cdr_plugin.joint.network import VectorNetwork
from recbole_cdr_plugin.joint.tables import initial_vectors
from recbole_cdr_plugin.sequential.dropout import Dropout

ByDomain = list[Tensor]
INITIAL_SPREAD = 0.02  # the layers' outputs are normalised, so shorter vectors would turn about in each step


class Side(nn.Module):
    """The users of both domains, or the items."""

    def __init__(self, config: Any, nodes: tuple[Nodes, Nodes]) -> None:
        super().__init__()
        self.nodes, self.dropout = nodes, Dropout(config.drop_rate)
        self.inputs = nn.ParameterList(
            initial_vectors(n.degrees, config.embedding_size, INITIAL_SPREAD) for n in nodes
        )
        self.sums = [NeighbourSum(part, 0.5, 0.5) for part in nodes]
        self.kept = [
            self._kept(d, share) for d, share in enumerate((config.lambda_source, config.lambda_target))
        ]

    def _kept(self, domain: int, share: float) -> Tensor:
        """The weight of a twin's own vector: the mean of the given share and its share of the degrees."""
        here, there = self.nodes[domain], self.nodes[other(domain)]
        by_degree = here.degrees / (here.degrees + there.degrees[here.twins]).clamp(min=1)
        return torch.where(here.twins > 0, (share + by_degree) / 2, 1)[:, None]

    def forward(self, own: ByDomain, neighbours: ByDomain) -> ByDomain:
        sums = [self.sums[d](neighbours[d]) for d in BOTH]
        moved = [self.dropout(torch.addcmul(own[d] + sums[d], own[d], sums[d])) for d in BOTH]
        return [self._transferred(d, moved[d], moved[other(d)]) for d in BOTH]

    def _transferred(self, domain: int, here: Tensor, there: Tensor) -> Tensor:
        nodes = self.nodes[domain]
        return torch.lerp(rows_of(there, nodes.twins), here, self.kept[domain]) if nodes.has_twins else here


class BiTGCF(VectorNetwork):
    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        self.users, self.items = Side(config, domains.users), Side(config, domains.items)

    def _propagated(self) -> tuple[ByDomain, ByDomain]:
        users, items = [list(self.users.inputs)], [list(self.items.inputs)]
        for layer in range(self.config.n_layers):
            users.append(self.users(users[layer], items[layer]))
            items.append(self.items(items[layer], users[layer]))
        return [_joined(*layers) for layers in zip(*users)], [_joined(*layers) for layers in zip(*items)]

    def loss(self, batches: Sequence[Batch]) -> Tensor:
        (users, items), losses = self._propagated(), []
        for batch in batches:
            user, item = rows_of(users[batch.domain], batch.users), rows_of(items[batch.domain], batch.items)
            inputs = (
                rows_of(self.users.inputs[batch.domain], batch.users),
                rows_of(self.items.inputs[batch.domain], batch.items),
            )
            losses.append(cross_entropy(inner(user, item)) + self.config.reg_weight * squared_length(*inputs))
        return torch.stack(losses).sum()

    def vectors(self, histories: Histories) -> tuple[Tensor, Tensor]:
        users, items = self._propagated()
        return users[TARGET][self.domains.tensor(histories.users)], items[TARGET]


def _joined(inputs: Tensor, *layers: Tensor) -> Tensor:
    return torch.cat([inputs, *(functional.normalize(layer) for layer in layers)], 1)
