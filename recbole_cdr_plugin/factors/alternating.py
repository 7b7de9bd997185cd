"""What the two kinds of alternating least squares share."""

import numpy as np
import torch

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.model import FactorModel
from recbole_cdr_plugin.fitting.context import Stage

LOSS_SAMPLE = 20_000
RESUMED_SWEEPS = 2


class AlternatingModel(FactorModel):
    depends_on = ("reg_weight", "als_sweeps")

    def start(self, interactions: Interactions) -> None:
        """Fit what comes before the factors."""
        self.count(interactions)

    def fit_users(self, interactions: Interactions) -> None:
        raise NotImplementedError

    def fit_items(self, interactions: Interactions) -> None:
        raise NotImplementedError

    def mean_loss(self, interactions: Interactions, users: np.ndarray) -> float:
        raise NotImplementedError

    @torch.no_grad()
    def refit(self, interactions: Interactions, added: np.ndarray, stage: Stage) -> None:
        self.start(interactions)
        if not self.width:
            return
        before = [part.clone() for part in self.users()]
        self.fit_users(interactions)
        after = self.users()
        for kept, refitted in zip(before, after):
            kept[added] = refitted[added]
        self.users.assign(after._make(before), self.tensor(interactions.counts > 0))
        self.fit_items(interactions)
        stage.record(self._sample_loss(interactions))

    @torch.no_grad()
    def resume(self, interactions: Interactions, added: np.ndarray, stage: Stage) -> None:
        self.start(interactions)
        for _ in range(RESUMED_SWEEPS if self.width else 0):
            self.fit_users(interactions)
            self.fit_items(interactions)
        self.changed()

    def sweep(self, interactions: Interactions, sweeps: int, stage: Stage) -> None:
        # Zero is a fixed point, both at the start and for factors that a higher penalty has removed.
        seen = np.flatnonzero(interactions.item_counts)
        self.items.vectors[seen] += 0.05 * self.normal(stage, len(seen))
        self.changed()
        for _ in stage.progress(range(sweeps), "sweep"):
            self.fit_users(interactions)
            self.fit_items(interactions)
            stage.record(self._sample_loss(interactions))

    def _sample_loss(self, interactions: Interactions) -> float:
        """For the log, some users' loss is as good as all users'."""
        users = np.flatnonzero(interactions.counts)[:: 1 + len(interactions) // LOSS_SAMPLE]
        return self.mean_loss(interactions.take(users), users)
