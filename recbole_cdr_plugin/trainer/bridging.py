"""The tuned recipe's bridge stage. With item vectors frozen it trains on users, not on ratings."""

from copy import deepcopy
from math import ceil

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.core.rows import Cohort, Question, Rows
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.losses import DistanceLoss, RatingLoss, allowing_own_offsets
from recbole_cdr_plugin.networks.rating_factors import RatingFactors
from recbole_cdr_plugin.networks.reader import Users
from recbole_cdr_plugin.solvers.adam import Adam
from recbole_cdr_plugin.solvers.least_squares import Design, grams, sum_rows
from recbole_cdr_plugin.trainer.bridged_lists import RANKING_PENALTIES, DirectFit
from recbole_cdr_plugin.trainer.context import Context
from recbole_cdr_plugin.trainer.scoring import evidence

RATING_PENALTIES = (1e7, 1e5, 1e4, 1e3, 1e2, 1e1)
UNTUNED_RATING_PENALTY, UNTUNED_RANKING_PENALTY = 1e4, 60.0
OWN_OFFSET_PENALTY = 300.0
FEWEST_STEPS = 24  # an "epoch" over few users repeats them, so that patience means the same on any data
UNTUNED_EPOCHS = 3
LEAST_TRUST = 0.2
USERS_AT_ONCE = 2048
Loss = RatingLoss | DistanceLoss


def in_both(cohort: Cohort) -> Cohort:
    return cohort.take(np.flatnonzero((cohort.source.counts > 0) & (cohort.target.counts > 0)))


class BridgeFit:
    """Remembers the penalties that `fit` chose, for `refit`."""

    def __init__(self, model: BridgedModel) -> None:
        self.model, self.bridge = model, model.bridge
        self.penalties = RANKING_PENALTIES if model.is_ranking else RATING_PENALTIES
        self.penalty = UNTUNED_RANKING_PENALTY if model.is_ranking else UNTUNED_RATING_PENALTY
        self.direct_penalties: tuple[float, float] = UNTUNED_RANKING_PENALTY, 0
        self.trust = 0.0
        self.valid: Question | None = None
        self.adam = Adam(self.bridge.network_parameters(), model.config["learning_rate"])

    def fit(self, context: Context, cohort: Cohort, valid: Question | None) -> None:
        with torch.no_grad():
            self.model.reader.calibrate(self.model.source, in_both(cohort))
            self._set_problem(cohort)
            self.bridge.reach.copy_(torch.where(self.aims.any(0), self.aims.std(0, correction=0), 0.1))
            self._set_validation(valid)
            self._solve_linear(context, self.penalties if self.valid else (self.penalty,))
        self._train_network(context, context.config["epochs"] if self.valid else UNTUNED_EPOCHS)
        self._solve_direct()

    def refit(self, context: Context, cohort: Cohort) -> None:
        """Take in the validation users, on the refitted factors."""
        with torch.no_grad():
            self.valid = None
            self._set_problem(cohort)
            self._solve_linear(context, (self.penalty,))
        self._solve_direct()

    @property
    def chosen(self) -> dict[str, float]:
        chosen = {"bridge_penalty": self.penalty}
        if self.adam.parameters:
            chosen["network_share"] = round(self.trust, 3)
        if self.model.direct.shape[1]:
            chosen["direct_penalty"], chosen["direct_constant_penalty"] = self.direct_penalties
        return chosen

    def _set_problem(self, everyone: Cohort) -> None:
        self.cohort = cohort = in_both(everyone)
        self.users = self.model.read(cohort)
        self.aims = self.model.mapping_aims(cohort, self.users)
        if self.model.config["bridge_loss"] == "mapping":
            # A vector fitted to few ratings is mostly its prior, and says little about the map.
            counts = torch.as_tensor(cohort.target.counts).to(self.aims)
            weights = torch.ones_like(counts) if self.model.is_ranking else counts.clamp_max(50)
            self.loss: Loss = DistanceLoss(self.aims, weights, self._mapping_metric())
        else:
            self.loss = self._task_loss(cohort.target, cohort.users, everyone.target)

    def _mapping_metric(self) -> Tensor:
        """Plain distance, but for ranking in units of each coordinate's spread, since one is a count."""
        spread = self.aims.var(0, correction=0).clamp_min(1e-12)
        return torch.diag(1 / spread if self.model.is_ranking else torch.ones_like(spread))

    def _task_loss(self, rows: Rows, users: np.ndarray, fitted_on: Rows | None) -> Loss:
        target = self.model.target
        features = target.features()
        origin = target.from_bridge(features.new_zeros(1, target.size))
        if not isinstance(target, RatingFactors):
            metric = features.double().T @ features.double()
            inverse = torch.linalg.inv(metric + torch.diag(1e-6 * metric.diag() + 1e-20))
            aims = (sum_rows(rows, features).double() @ inverse).float() - origin
            return DistanceLoss(aims, torch.ones_like(aims[:, 0]), metric.float())
        curvature = None if fitted_on is None else target.curvature(fitted_on)
        result = features.new_empty(len(users), target.size + 1, target.size + 1)
        for first in range(0, len(users), USERS_AT_ONCE):
            own = slice(first, first + USERS_AT_ONCE)
            part, table = rows.span(own), features
            if curvature is not None:
                part, table = target.left_out(part, users[own], curvature)
            result[own] = grams(part, Design(table, table @ origin[0]))
        result = allowing_own_offsets(result, target.width, OWN_OFFSET_PENALTY)
        return RatingLoss(result, torch.as_tensor(rows.counts).to(result))

    def _set_validation(self, question: Question | None) -> None:
        self.valid = None
        if question and len(index := np.flatnonzero(question.known.source.counts * question.asked.counts)):
            self.valid = Question(question.known.take(index), question.asked.take(index))
            self.valid_users = self.model.read(self.valid.known)
            self.valid_loss = self._task_loss(self.valid.asked, self.valid.known.users, None)

    def _corrections(self, users: Users) -> Tensor:
        self.bridge.eval()
        parts = (users[first : first + USERS_AT_ONCE] for first in range(0, len(users), USERS_AT_ONCE))
        return torch.cat([self.bridge.correction(part) for part in parts])

    def _outputs(self, users: Users, corrections: Tensor | None = None) -> Tensor:
        outputs = self._corrections(users) if corrections is None else corrections
        linear = self.bridge.linear
        return outputs if linear is None else outputs + linear(self.bridge.features(users))

    @torch.no_grad()
    def _valid_errors(self, corrections: Tensor | None = None) -> Tensor:
        """One for each validation user; they add up to the mean."""
        return self.valid_loss(self._outputs(self.valid_users, corrections)) / self.valid_loss.weights.sum()

    def _solve_linear(self, context: Context, penalties: tuple[float, ...]) -> None:
        linear = self.bridge.linear
        if linear is None:
            return
        inputs, rest = self.bridge.features(self.users), self._corrections(self.users)
        valid_rest = self._corrections(self.valid_users) if self.valid else None
        matrix = best = torch.zeros_like(linear.weight.T) if len(penalties) > 1 else linear.weight.T.clone()
        best_error = np.inf
        for penalty in penalties:
            matrix = self.loss.best_linear(inputs, rest, penalty, self.model.width, matrix)
            linear.weight.copy_(matrix.T)
            error = self._valid_errors(valid_rest).sum().item() if self.valid else None
            context.record((self.loss(inputs @ matrix + rest).sum() / self.loss.weights.sum()).item(), error)
            if error is not None and error > best_error:
                break
            best, best_error, self.penalty = matrix, np.inf if error is None else error, penalty
        linear.weight.copy_(best.T)

    def _train_network(self, context: Context, epochs: int) -> None:
        if not self.adam.parameters:
            return
        n, size, usual = len(self.users), context.config["user_batch_size"], self.loss.weights.mean()

        def summed_loss(index: Tensor) -> Tensor:
            users = self.users[index]
            extra = self.bridge.extra_loss(users, self.aims[index])
            return self.loss(self.bridge(users), index).sum() / usual + extra

        before = self._valid_errors() if self.valid else None
        best_error, best_state, waited = np.inf, self.bridge.state_dict(), 0
        for _ in context.progress(range(epochs)):
            self.bridge.train()
            passes = ceil(FEWEST_STEPS * min(size, n) / n)
            order = np.concatenate([context.random.permutation(n) for _ in range(passes)])
            loss = context.descend(self.adam, summed_loss, order, min(size, n))
            error = self._valid_errors().sum().item() if self.valid else None
            context.record(loss, error)
            if error is None:
                continue
            waited = 0 if error < best_error * (1 - 5e-4) else waited + 1
            if error < best_error:
                best_error, best_state = error, deepcopy(self.bridge.state_dict())
            if waited > context.config["stopping_step"]:
                break
        self.bridge.load_state_dict(best_state)
        self.trust = LEAST_TRUST if before is None else _trust(before - self._valid_errors())
        self.bridge.reach *= self.trust

    @torch.no_grad()
    def _solve_direct(self) -> None:
        if self.model.direct.shape[1]:
            profiles = self.model.target.from_bridge(self._outputs(self.users))
            fit = DirectFit(self.model, self.bridge.features(self.users), profiles, self.cohort.target)
            self.direct_penalties = fit.best_penalties(self.valid) if self.valid else self.direct_penalties
            self.model.direct.copy_(fit.weights(*self.direct_penalties))


def _trust(gains: Tensor) -> float:
    """How much of the network's correction to keep. The best of several epochs gains a little by luck."""
    return float(np.interp(evidence(gains.cpu().numpy()), [1.0, 4.0], [LEAST_TRUST, 1.0]))
