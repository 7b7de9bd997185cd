"""The tuned bridge stage for ratings, and for ranking."""

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.bridges.bridge import Bridge
from recbole_cdr_plugin.bridges.direct import PENALTIES, DirectRegression
from recbole_cdr_plugin.bridges.losses import DistanceLoss, RatingLoss, allowing_own_offsets
from recbole_cdr_plugin.bridges.tuned_fit import USERS_AT_ONCE, Loss, TunedFit
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.least_squares import Design, grams, sum_rows

OWN_OFFSET_PENALTY = 300.0


class RatingFit(TunedFit):
    penalties, penalty = (1e7, 1e5, 1e4, 1e3, 1e2, 1e1), 1e4

    def mapping_loss(self, targets: Tensor, counts: Tensor) -> Loss:
        """An embedding fitted to few ratings is mostly its prior, and says little about the map."""
        return DistanceLoss(targets, counts.clamp_max(50), torch.diag(torch.ones_like(targets[0])))

    def task_loss(
        self, interactions: Interactions, users: np.ndarray, fitted_on: Interactions | None
    ) -> Loss:
        target = self.target
        items, baseline = target.item_vectors(), target.user_vectors(target.baseline())[0]
        curvature = None if fitted_on is None else target.curvature(fitted_on)
        result = items.new_empty(len(users), target.n_outputs + 1, target.n_outputs + 1)
        for first in range(0, len(users), USERS_AT_ONCE):
            own = slice(first, first + USERS_AT_ONCE)
            part, table = interactions.span(own), items
            if curvature is not None:
                part, table = target.left_out(part, users[own], curvature)
            result[own] = grams(part, Design(table, table @ baseline))
        result = allowing_own_offsets(result, target.width, OWN_OFFSET_PENALTY)
        return RatingLoss(result, torch.as_tensor(interactions.counts).to(result))


class RankingFit(TunedFit):
    penalties, penalty = PENALTIES, 60.0
    direct_penalties: tuple[float, float] = (60.0, 0)

    @staticmethod
    def n_direct_weights(bridge: Bridge) -> int:
        return bridge.linear.in_features if bridge.linear and bridge.config.bridge_loss == "task" else 0

    def mapping_loss(self, targets: Tensor, counts: Tensor) -> Loss:
        """In units of each output's spread, since one of them is a count."""
        variances = targets.var(0, correction=0).clamp_min(1e-12)
        return DistanceLoss(targets, torch.ones_like(counts), torch.diag(1 / variances))

    def task_loss(
        self, interactions: Interactions, users: np.ndarray, fitted_on: Interactions | None
    ) -> Loss:
        """The squared error over all items is a distance to the best vector, plus what that leaves."""
        items, baseline = self.target.item_vectors(), self.target.user_vectors(self.target.baseline())
        metric = items.double().T @ items.double()
        inverse = torch.linalg.inv(metric + torch.diag(1e-6 * metric.diag() + 1e-20))
        best = (sum_rows(interactions, items).double() @ inverse).float()
        return DistanceLoss(best - baseline, torch.ones_like(best[:, 0]), metric.float())

    @torch.no_grad()
    def solve_direct(self, direct: Tensor, corrections: Tensor, stage: Stage) -> None:
        if not direct.shape[1]:
            return
        target = self.target
        bridged = target.user_vectors(target.decode(self.outputs(self.users, corrections)))
        regression = DirectRegression(target, self.bridge.inputs(self.users), bridged, self.shared.target)
        if self.valid:
            cold = target.user_vectors(target.for_cold_users(self.outputs(self.valid_users)))
            vectors = torch.cat([cold, self.bridge.inputs(self.valid_users)], 1)
            self.direct_penalties = regression.best_penalties(vectors, self.valid.interactions)
        direct.copy_(regression.weights(*self.direct_penalties))
        stage.context.chosen.update(zip(("direct_penalty", "direct_constant_penalty"), self.direct_penalties))
