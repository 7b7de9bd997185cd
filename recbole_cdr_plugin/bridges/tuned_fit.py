"""The tuned bridge stage: an exact linear part, then a network. It trains on users, not on ratings."""

from copy import deepcopy
from math import ceil

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.bridges.fit import BridgeFit
from recbole_cdr_plugin.bridges.losses import DistanceLoss, RatingLoss
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.fitting.choices import evidence
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.adam import Adam
from recbole_cdr_plugin.kernels.distributed import agreed

EPOCH_STEPS = 24  # few users are repeated and many are sampled, so that patience means the same on any data
UNTUNED_EPOCHS = 3
LEAST_NETWORK_SHARE = 0.2
USERS_AT_ONCE = 2048
Loss = RatingLoss | DistanceLoss


class TunedFit(BridgeFit):
    """A subclass gives the two losses of its objective."""

    is_residual = True
    penalties: tuple[float, ...]  # to choose from, highest first
    penalty: float  # until one is chosen
    valid: HeldOut | None = None

    def task_loss(
        self, interactions: Interactions, users: np.ndarray, fitted_on: Interactions | None
    ) -> Loss:
        """`fitted_on` is what the target's items were fitted to, if that has these interactions."""
        raise NotImplementedError

    def mapping_loss(self, targets: Tensor, counts: Tensor) -> Loss:
        raise NotImplementedError

    def fit(self, train: Histories, valid: HeldOut | None, direct: Tensor, stage: Stage) -> None:
        with torch.no_grad():
            self._set_training(train)
            spreads = torch.where(self.targets.any(0), self.targets.std(0, correction=0), 0.1)
            self.bridge.network_scale.copy_(spreads)
            self._set_validation(valid)
            penalties = self.penalties if self.valid else (self.penalty,)
            self._solve_linear(penalties, self._first_corrections(), stage)
        stage.context.chosen["bridge_penalty"] = self.penalty
        if self.bridge.network_parameters():
            self._train_network(self.config.epochs if self.valid else UNTUNED_EPOCHS, stage)
        if direct.shape[1]:
            self.solve_direct(direct, self.corrections(self.users), stage)

    @torch.no_grad()
    def refit(self, train: Histories, direct: Tensor, stage: Stage) -> None:
        self.valid = None
        self._set_training(train)
        corrections = self.corrections(self.users)
        self._solve_linear((self.penalty,), corrections, stage)
        self.solve_direct(direct, corrections, stage)

    def solve_direct(self, direct: Tensor, corrections: Tensor, stage: Stage) -> None:
        """Fill in the items' own weights, given the network's `corrections` for the training users."""

    def _set_training(self, train: Histories) -> None:
        self.shared = shared = train.shared()
        self.users = self.features(shared)
        self.targets = self.mapping_targets(shared, self.users)
        if self.config.bridge_loss == "mapping":
            self.loss = self.mapping_loss(
                self.targets, torch.as_tensor(shared.target.counts).to(self.targets)
            )
        else:
            self.loss = self.task_loss(shared.target, shared.users, train.target)

    def _set_validation(self, valid: HeldOut | None) -> None:
        self.valid = valid and valid.take(np.flatnonzero(valid.histories.source.counts))
        if self.valid:
            self.valid_users = self.features(self.valid.histories)
            self.valid_loss = self.task_loss(self.valid.interactions, self.valid.histories.users, None)

    @torch.no_grad()
    def corrections(self, users: UserFeatures) -> Tensor:
        self.bridge.eval()
        parts = (users[first : first + USERS_AT_ONCE] for first in range(0, len(users), USERS_AT_ONCE))
        return torch.cat([self.bridge.correction(part) for part in parts])

    def _first_corrections(self) -> Tensor:
        """A network that starts at zero, as most do, need not be run on everyone."""
        sample = self.corrections(self.users[: self.config.user_batch_size])
        return self.corrections(self.users) if sample.any() else sample[:1].expand(len(self.users), -1)

    def outputs(self, users: UserFeatures, corrections: Tensor | None = None) -> Tensor:
        outputs = self.corrections(users) if corrections is None else corrections
        linear = self.bridge.linear
        return outputs if linear is None else outputs + linear(self.bridge.inputs(users))

    @torch.no_grad()
    def _valid_errors(self, corrections: Tensor | None = None) -> Tensor:
        """One for each validation user; they add up to the mean."""
        return self.valid_loss(self.outputs(self.valid_users, corrections)) / self.valid_loss.weights.sum()

    def _solve_linear(self, penalties: tuple[float, ...], rest: Tensor, stage: Stage) -> None:
        linear = self.bridge.linear
        if linear is None:
            return
        inputs = self.bridge.inputs(self.users)
        valid_rest = self.corrections(self.valid_users) if self.valid else None
        matrix = best = torch.zeros_like(linear.weight.T) if len(penalties) > 1 else linear.weight.T.clone()
        best_error = np.inf
        for penalty in penalties:
            matrix = self.loss.best_linear(inputs, rest, penalty, self.target.width, matrix)
            linear.weight.copy_(matrix.T)
            error = self._valid_errors(valid_rest).sum().item() if self.valid else None
            stage.record((self.loss(inputs @ matrix + rest).sum() / self.loss.weights.sum()).item(), error)
            if error is not None and error > best_error:
                break
            best, self.penalty = matrix, penalty
            best_error = np.inf if error is None else error
        linear.weight.copy_(best.T)

    def _summed_loss(self, batch: Tensor) -> Tensor:
        users = self.users[batch]
        extra = self.bridge.extra_loss(users, self.targets[batch])
        return self.loss(self.bridge(users), batch).sum() / self.loss.weights.mean() + extra

    def _train_network(self, epochs: int, stage: Stage) -> None:
        adam, n_users = Adam(self.bridge.network_parameters(), self.config.learning_rate), len(self.users)
        batch_size = min(self.config.user_batch_size, n_users)
        passes = ceil(EPOCH_STEPS * batch_size / n_users)
        # Validation should not cost more than the training between.
        most_users = max(EPOCH_STEPS * batch_size, len(self.valid)) if self.valid and passes == 1 else None
        before = self._valid_errors() if self.valid else None
        best_error, best_state, waited = np.inf, self.bridge.state_dict(), 0
        for _ in stage.progress(range(epochs)):
            self.bridge.train()
            order = np.concatenate([stage.random.permutation(n_users) for _ in range(passes)])
            loss = adam.epoch(self._summed_loss, order[:most_users], batch_size)
            error = agreed(self._valid_errors().sum().item()) if self.valid else None
            stage.record(loss, error)
            if error is None:
                continue
            waited = 0 if error < best_error * (1 - 5e-4) else waited + 1
            if error < best_error:
                best_error, best_state = error, deepcopy(self.bridge.state_dict())
            if waited > self.config.stopping_step:
                break
        self.bridge.load_state_dict(best_state)
        share = LEAST_NETWORK_SHARE if before is None else _network_share(before - self._valid_errors())
        self.bridge.network_scale *= share
        stage.context.chosen["network_share"] = round(share, 3)


def _network_share(gains: Tensor) -> float:
    """How much of the network's correction to keep. The best of several epochs gains a little by luck."""
    return float(np.interp(evidence(gains.cpu().numpy()), [1.0, 4.0], [LEAST_NETWORK_SHARE, 1.0]))
