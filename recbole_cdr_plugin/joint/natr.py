"""NATR (Gao et al., WWW 2019): attention over the frozen source vectors of a target history."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import SOURCE, TARGET, Domains
from recbole_cdr_plugin.joint.layers import attention_weights, cross_entropy, inner, rows_of
from recbole_cdr_plugin.joint.network import Network
from recbole_cdr_plugin.joint.tables import Table

PAIRS_AT_ONCE = 512


class SourceFactors(Network):
    trained_on = (SOURCE,)

    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        self.users = Table(domains.users[SOURCE].degrees, config.embedding_size)
        self.items = Table(domains.items[SOURCE].degrees, config.embedding_size)

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        return inner(self.users(users), self.items(items))


class NATR(Network):
    """An owner's history is scored against a query: a user's items against an item, if items are shared.

    With shared users an item is the owner, its users are its history, and a user is the query.
    """

    trained_on = (TARGET,)
    serves_cold_users = False  # a user's source vector helps the items, and never the user

    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width, (queries, owners) = config.embedding_size, (nodes[TARGET] for nodes in domains.linked)
        self.source = SourceFactors(config, domains)
        self.queries, self.owners = Table(queries.degrees, width), Table(owners.degrees, width)
        self.transfer = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.transfer.weight)  # or the source's vectors drown the target's, which start small
        self.history_attention = nn.Parameter(torch.zeros(width))
        self.domain_attention = nn.Parameter(torch.zeros(width))
        self.twins, twins = queries.twins, queries.twins.cpu().numpy()
        shared = owners.neighbours.where(twins[owners.neighbours.items] > 0)
        latest = shared.take(np.arange(len(owners)), latest=config.max_inter_length)
        self.histories = domains.tensor(latest.padded(twins[latest.items], max(latest.counts.max(), 1)))
        self.lengths = domains.tensor(latest.counts)

    def pretraining(self) -> list[tuple[Network, int]]:
        return [(self.source, min(self.config.source_epochs, self.config.epochs))]

    def batch_loss(self, batch: Batch) -> Tensor:
        """Pairs are scored in runs of like histories, which need little padding."""
        users, items = batch.users.expand_as(batch.items).flatten(), batch.items.flatten()
        order = self.lengths[users if self.domains.links_items else items].argsort(stable=True)
        runs = [self(TARGET, users[run, None], items[run, None]) for run in order.split(PAIRS_AT_ONCE)]
        return cross_entropy(torch.cat(runs)[order.argsort()].view_as(batch.items))

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        queries, owners = (items, users) if self.domains.links_items else (users, items)
        query = self.queries(queries)
        own, pooled = self.owners(owners) * query, self._pooled(owners, queries, query) * query
        pooled_weight = ((pooled.relu() - own.relu()) @ self.domain_attention).sigmoid()  # a softmax of two
        return torch.lerp(own.sum(-1), pooled.sum(-1), pooled_weight)

    def _pooled(self, owners: Tensor, queries: Tensor, query: Tensor) -> Tensor:
        histories = self.histories[:, : max(int(self.lengths[owners].max()), 1)][owners]
        distinct, places = histories.unique(return_inverse=True)
        frozen = (self.source.items if self.domains.links_items else self.source.users).weight
        mapped = rows_of(self.transfer(frozen[distinct]), places)
        # relu(q * h) is (q * h + |q| * |h|) / 2, so the attention of all pairs is two matrix products.
        weighted, halves = self.history_attention / 2, "...w,...lw->...l"
        logits = torch.einsum(halves, weighted * query, mapped)
        logits = logits + torch.einsum(halves, weighted * query.abs(), mapped.abs())
        # In training a history holds the very pair that is to be predicted.
        is_present = (histories > 0) & (histories != self.twins[queries][..., None])
        return torch.einsum("...l,...lw->...w", attention_weights(logits, is_present), mapped)
