"""CDRIB (Cao et al., ICDE 2022): variational graph encoders whose user vectors serve both domains."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import BOTH, SOURCE, TARGET, Domains, Nodes, other
from recbole_cdr_plugin.joint.graph import NeighbourSum
from recbole_cdr_plugin.joint.layers import cross_entropy, inner, rows_of, with_a_stranger
from recbole_cdr_plugin.joint.network import VectorNetwork
from recbole_cdr_plugin.joint.tables import initial_vectors
from recbole_cdr_plugin.sequential.dropout import Dropout

SLOPE = 0.1  # of the leaky ReLU
PRIOR_SPREAD = 0.1  # the Gaussian layer works in units of it


class Layer(nn.Module):
    def __init__(self, width: int, n_outputs: int) -> None:
        super().__init__()
        self.out, self.back = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.join = nn.Linear(2 * width, n_outputs)

    def forward(self, vectors: Tensor, mean_out: NeighbourSum, mean_back: NeighbourSum) -> Tensor:
        one_hop = functional.leaky_relu_(self.out(mean_out(vectors)), SLOPE)
        two_hops = functional.leaky_relu_(self.back(mean_back(one_hop)), SLOPE)
        return self.join(torch.cat([vectors, two_hops], 1))


class Encoder(nn.Module):
    """Of one domain's users, or of its items."""

    def __init__(self, config: Any, nodes: Nodes, neighbours: Nodes) -> None:
        super().__init__()
        width, self.dropout = config.embedding_size, Dropout(config.dropout_prob)
        self.inputs = nn.Parameter(initial_vectors(nodes.degrees, width))
        self.layers = nn.ModuleList(Layer(width, width) for _ in range(config.n_layers - 1))
        self.gaussian = Layer(width, 2 * width)
        self.means = NeighbourSum(neighbours, 1, 0), NeighbourSum(nodes, 1, 0)
        self.shares = (nodes.degrees > 0) / (nodes.degrees > 0).sum()

    def forward(self) -> tuple[Tensor, Tensor]:
        """Everyone's joined vectors, and the mean divergence of a coordinate from the prior."""
        vectors, outputs = self.inputs, []
        for layer in self.layers:
            vectors = layer(self.dropout(vectors), *self.means)
            outputs.append(vectors)
        mean, log_spread = self.gaussian(self.dropout(vectors), *self.means).chunk(2, 1)
        spread = log_spread.exp()
        divergence = ((mean.square() + spread.square() - 1) / 2 - log_spread).mean(1)
        sample = torch.addcmul(mean, spread, torch.randn_like(mean)) if self.training else mean
        return torch.cat([*outputs, PRIOR_SPREAD * sample], 1), divergence @ self.shares


class CDRIB(VectorNetwork):
    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        self.users = nn.ModuleList(Encoder(config, domains.users[d], domains.items[d]) for d in BOTH)
        self.items = nn.ModuleList(Encoder(config, domains.items[d], domains.users[d]) for d in BOTH)
        width = config.embedding_size
        self.discriminator = nn.Sequential(
            nn.Linear(2 * config.n_layers * width, width), nn.ReLU(), nn.Linear(width, 1)
        )
        self.shared = (domains.users[SOURCE].twins * domains.users[TARGET].twins).nonzero()[:, 0]

    def loss(self, batches: Sequence[Batch]) -> Tensor:
        users, user_divergences = zip(*(encoder() for encoder in self.users))
        items, item_divergences = zip(*(encoder() for encoder in self.items))
        losses = [self.config.beta * sum(user_divergences) + sum(item_divergences)]
        losses += [self._error(batch, users, items[batch.domain]) for batch in batches]
        if len(self.shared) > 1:
            losses.append(self._contrast(*users))
        return torch.stack(losses).sum()

    def _error(self, batch: Batch, users: Sequence[Tensor], items: Tensor) -> Tensor:
        """Each row is scored by its user's vector of this domain, and a shared user's by the other too."""
        error = cross_entropy(inner(rows_of(users[batch.domain], batch.users), rows_of(items, batch.items)))
        shared = self.domains.users[batch.domain].twins[batch.users[:, 0]].nonzero()[:, 0]
        if not len(shared):
            return error
        carried = rows_of(users[other(batch.domain)], batch.users[shared])
        carried_error = cross_entropy(inner(carried, rows_of(items, batch.items[shared])))
        return error + carried_error * len(shared) / len(batch.users)

    def _contrast(self, source: Tensor, target: Tensor) -> Tensor:
        users = self.shared[torch.randperm(len(self.shared), device=self.domains.device)]
        candidates = with_a_stranger(rows_of(target, users))
        pairs = torch.cat([rows_of(source, users[:, None]).expand_as(candidates), candidates], -1)
        return cross_entropy(self.discriminator(pairs)[..., 0])

    def vectors(self, histories: Histories) -> tuple[Tensor, Tensor]:
        numbers = self.domains.tensor(histories.users)
        source, target = (encoder()[0][numbers] for encoder in self.users)
        is_cold = self.domains.users[TARGET].degrees[numbers] == 0
        return torch.where(is_cold[:, None], source, target), self.items[TARGET]()[0]
