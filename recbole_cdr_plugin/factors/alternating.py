"""What the two kinds of alternating least squares share. Each process solves for its own users and items."""

import numpy as np
import torch

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.bases import Embedding, Side
from recbole_cdr_plugin.factors.model import FactorModel
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.collectives import combined
from recbole_cdr_plugin.kernels.sharding import Shard

LOSS_SAMPLE = 20_000
RESUMED_SWEEPS = 2


class AlternatingModel(FactorModel):
    depends_on = ("reg_weight", "als_sweeps")

    def start(self, interactions: Interactions) -> Shard:
        """Fit what comes before the factors, and give this process's share of the interactions."""
        self.count(interactions)
        self.changed()
        return Shard.of(interactions)

    def fit_users(self, shard: Shard) -> None:
        raise NotImplementedError

    def fit_items(self, shard: Shard) -> None:
        raise NotImplementedError

    def assign(self, side: Side, embedding: Embedding, shard: Shard) -> None:
        side.assign(embedding, self.tensor(shard.blocks.counts > 0))
        self.changed()

    def mean_loss(self, interactions: Interactions, users: np.ndarray) -> float:
        raise NotImplementedError

    @torch.no_grad()
    def refit(self, interactions: Interactions, added: np.ndarray, stage: Stage) -> None:
        shard = self.start(interactions)
        if not self.width:
            return
        before = [part.clone() for part in self.users()]
        self.fit_users(shard)
        after = self.users()
        for kept, refitted in zip(before, after):
            kept[added] = refitted[added]
        self.users.assign(after._make(before), self.tensor(interactions.counts > 0))
        self.fit_items(shard)
        stage.record(self._sample_loss(shard))

    @torch.no_grad()
    def resume(self, interactions: Interactions, added: np.ndarray, stage: Stage) -> None:
        shard = self.start(interactions)
        for _ in range(RESUMED_SWEEPS if self.width else 0):
            self.fit_users(shard)
            self.fit_items(shard)
        self.changed()

    def sweep(self, shard: Shard, sweeps: int, stage: Stage) -> None:
        # Zero is a fixed point, both at the start and for factors that a higher penalty has removed.
        seen = np.flatnonzero(shard.transposed.blocks.counts)
        self.items.vectors[seen] += 0.05 * self.normal(stage, len(seen))
        self.changed()
        for _ in stage.progress(range(sweeps), "sweep"):
            self.fit_users(shard)
            self.fit_items(shard)
            stage.record(self._sample_loss(shard))

    def _sample_loss(self, shard: Shard) -> float:
        """For the log, some users' loss is as good as all users'."""
        own = shard.own
        users = np.flatnonzero(own.counts)[:: 1 + len(own) // LOSS_SAMPLE]
        loss = self.mean_loss(own.take(users), shard.blocks.own.start + users) if len(users) else 0.0
        total, n_users = combined(np.array([loss * len(users), len(users)]))
        return float(total / n_users)
