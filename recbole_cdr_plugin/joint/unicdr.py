"""UniCDR (Cao et al., WSDM 2023): a user is a part for the domain plus a part that the domains share."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import BOTH, SOURCE, TARGET, Domains, other
from recbole_cdr_plugin.joint.layers import attention_weights, cross_entropy, inner, with_a_stranger
from recbole_cdr_plugin.joint.network import VectorNetwork
from recbole_cdr_plugin.joint.tables import Table, common_table
from recbole_cdr_plugin.sequential.dropout import Dropout

USERS_AT_ONCE = 2048


class Part(nn.Module):
    """Half an id vector, and half a map of the pooled history."""

    def __init__(self, config: Any, ids: Table) -> None:
        super().__init__()
        width, self.ids, self.dropout = config.embedding_size, ids, Dropout(config.dropout_prob)
        self.map = nn.Linear(width, width, bias=False)
        self.query = nn.Linear(width, width) if config.aggregator == "attention" else None

    def forward(self, users: Tensor, history: Tensor, is_present: Tensor) -> Tensor:
        own = self.ids(users)
        logits = torch.zeros_like(history[..., 0])
        if self.query:
            logits = inner(self.query(own).tanh()[:, None], history)
        pooled = (attention_weights(logits, is_present)[:, None] @ history)[:, 0]
        return self.dropout(own + self.map(pooled)) / 2


class UniCDR(VectorNetwork):
    takes_histories = True

    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width = config.embedding_size
        self.items = common_table(domains.items, width)
        self.own = nn.ModuleList(Part(config, Table(nodes.degrees, width)) for nodes in domains.users)
        self.shared = Part(config, common_table(domains.users, width))
        self.discriminators = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in BOTH)
        self.starts = [domains.tensor(nodes.neighbours.starts) for nodes in domains.users]
        self.taken = [
            domains.items[d].common[domains.tensor(domains.users[d].neighbours.items)] for d in BOTH
        ]

    def _parts(self, domain: int, users: Tensor, here: Tensor, there: Tensor) -> tuple[Tensor, Tensor]:
        """The own part and the shared one, from histories in this domain and the other; 0 is no item."""
        both = torch.cat([here, there], 1)
        history, length = self.items(both), here.shape[1]
        own = self.own[domain](users, history[:, :length], here > 0)
        return own, self.shared(users, history, both > 0)

    def _masked_history(self, domain: int, users: Tensor) -> Tensor:
        """A run of each user's items that starts at random, less some."""
        counts, device = self.domains.users[domain].degrees[users], self.domains.device
        places = torch.arange(self.config.history_length, device=device)
        first = (torch.rand(counts.shape, device=device) * counts).long()
        rows = self.starts[domain][users] + (first + places) % counts.clamp(min=1)
        is_kept = (places < counts) & (torch.rand(rows.shape, device=device) >= self.config.mask_rate)
        return self.taken[domain][rows * is_kept] * is_kept

    def batch_loss(self, batch: Batch) -> Tensor:
        domain, config = batch.domain, self.config
        items = self.domains.items[domain].common[batch.items]
        here, there = (self._masked_history(d, batch.users) for d in (domain, other(domain)))
        here = here * (here != items[:, :1])  # or the history would hold the answer
        is_drawn = torch.rand(batch.users.shape, device=items.device) < config.domain_mask_rate
        is_cold = is_drawn & there.any(1, keepdim=True)
        users = (batch.users * ~is_cold)[:, 0]
        own, shared = self._parts(domain, users, here * ~is_cold, there)
        error = cross_entropy(inner((own + shared)[:, None], self.items(items)))
        contrast = cross_entropy(inner(self.discriminators[domain](own)[:, None], with_a_stranger(shared)))
        return config.lambda_loss * error + (1 - config.lambda_loss) * contrast

    def vectors(self, histories: Histories) -> tuple[Tensor, Tensor]:
        runs = np.array_split(np.arange(len(histories)), 1 + len(histories) // USERS_AT_ONCE)
        users = torch.cat([self._user_vectors(histories.take(run)) for run in runs])
        return users, self.items(self.domains.items[TARGET].common)

    def _user_vectors(self, histories: Histories) -> Tensor:
        latest, length = {}, self.config.history_length
        for domain, rows in (SOURCE, histories.source), (TARGET, histories.target):
            rows = rows.take(np.arange(len(histories)), latest=length)
            items = self.domains.tensor(rows.padded(rows.items, length))
            latest[domain] = self.domains.items[domain].common[items] * (items > 0)
        users = self.domains.tensor(histories.users * (histories.target.counts > 0))
        own, shared = self._parts(TARGET, users, latest[TARGET], latest[SOURCE])
        return own + shared
