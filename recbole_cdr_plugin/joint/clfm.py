"""CLFM (Gao et al., ECML 2013): the domains share a part of the matrix between users and items."""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import SOURCE, TARGET, Domains
from recbole_cdr_plugin.joint.layers import cross_entropy, inner, squared_length
from recbole_cdr_plugin.joint.network import VectorNetwork
from recbole_cdr_plugin.joint.tables import own_tables


class CLFM(VectorNetwork):
    serves_cold_users = False  # it links no user to themselves

    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width, n_shared = config.embedding_size, config.share_embedding_size
        self.users, self.items = own_tables(domains.users, width), own_tables(domains.items, width)
        self.shared = nn.Parameter(torch.randn(width, n_shared) / width**0.5)
        self.own = nn.Parameter(torch.randn(2, width, width - n_shared) / width**0.5)

    def _mapped(self, domain: int, users: Tensor) -> Tensor:
        return users @ torch.cat([self.shared, self.own[domain]], 1)

    def batch_loss(self, batch: Batch) -> Tensor:
        users, items = self.users[batch.domain](batch.users), self.items[batch.domain](batch.items)
        error = cross_entropy(inner(self._mapped(batch.domain, users), items))
        weight = self.config.alpha if batch.domain == SOURCE else 1 - self.config.alpha
        return weight * (error + self.config.reg_weight * squared_length(users, items))

    def vectors(self, histories: Histories) -> tuple[Tensor, Tensor]:
        users = self.users[TARGET](self.domains.tensor(histories.users))
        return self._mapped(TARGET, users), self.items[TARGET].get_buffer("weight")
