"""The tuned recipe's bridge stage. With item vectors frozen it trains on users, not on ratings."""

from copy import deepcopy
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.core.rows import Cohort, Question, Rows
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.factors import RatingFactors
from recbole_cdr_plugin.networks.losses import DistanceLoss, RatingLoss, allowing_own_offsets, ridge
from recbole_cdr_plugin.networks.reader import Users
from recbole_cdr_plugin.solvers.adam import Adam
from recbole_cdr_plugin.solvers.least_squares import Design, grams, sum_rows
from recbole_cdr_plugin.trainer.context import Context
from recbole_cdr_plugin.trainer.scoring import listed, plain_error

RATING_PENALTIES = (1e7, 1e5, 1e4, 1e3, 1e2, 1e1)
RANKING_PENALTIES = (1e5, 1e4, 3000.0, 1000.0, 400.0, 150.0, 60.0, 25.0, 10.0, 4.0)
UNTUNED_RATING_PENALTY, UNTUNED_RANKING_PENALTY = 1e4, 60.0
ITEMS_TO_JUDGE_BY = 4000  # the most popular, which fill nearly all lists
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
        self.adam = Adam(self.bridge.network_parameters(), model.config["learning_rate"])

    def fit(self, context: Context, cohort: Cohort, valid: Question | None) -> None:
        with torch.no_grad():
            self.model.reader.calibrate(self.model.source, in_both(cohort))
            self._set_problem(cohort)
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
        if not self.adam.steps or not self.adam.steps[0]:
            spread = self.aims.std(0, correction=0)
            self.bridge.reach.copy_(torch.where(self.aims.any(0), spread, 0.1))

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
            index = np.arange(first, min(first + USERS_AT_ONCE, len(users)))
            part, table = rows.take(index), features
            if curvature is not None:
                part, table = target.left_out(part, users[index], curvature)
            result[index] = grams(part, Design(table, table @ origin[0]), np.arange(len(index)))
        return RatingLoss(
            allowing_own_offsets(result, target.width, OWN_OFFSET_PENALTY),
            torch.as_tensor(rows.counts).to(result),
        )

    def _set_validation(self, question: Question | None) -> None:
        self.valid: Question | None = None
        index = np.flatnonzero(question.known.source.counts * question.asked.counts) if question else []
        if question and len(index):
            self.valid = Question(
                question.known.take(np.asarray(index)), question.asked.take(np.asarray(index))
            )
            self.valid_users = self.model.read(self.valid.known)
            self.valid_loss = self._task_loss(self.valid.asked, self.valid.known.users, None)

    def _corrections(self, users: Users) -> Tensor:
        self.bridge.eval()
        parts = (users[first : first + USERS_AT_ONCE] for first in range(0, len(users), USERS_AT_ONCE))
        return torch.cat([self.bridge.correction(part) for part in parts])

    def _outputs(self, users: Users, corrections: Tensor | None = None) -> Tensor:
        outputs = self._corrections(users) if corrections is None else corrections
        return (
            outputs
            if self.bridge.linear is None
            else outputs + self.bridge.linear(self.bridge.features(users))
        )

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
            return self.loss(self.bridge(users), index).sum() / usual + self.bridge.extra_loss(
                users, self.aims[index]
            )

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
        """A ridge regression for each target item, on what the bridged vectors leave unexplained."""
        model = self.model
        if not model.direct.shape[1]:
            return
        inputs, features = self.bridge.features(self.users), model.target.features()
        profiles = model.target.from_bridge(self._outputs(self.users))
        gram = inputs.T @ inputs
        right = sum_rows(self.cohort.target.transposed, inputs).T - inputs.T @ profiles @ features.T
        if self.valid:
            self.direct_penalties = self._best_direct_penalties(self.valid, features, gram, right)
        model.direct.copy_(ridge(gram, right, model.width, *self.direct_penalties).T)

    def _best_direct_penalties(
        self, valid: Question, features: Tensor, gram: Tensor, right: Tensor
    ) -> tuple[float, float]:
        """On the inputs, then on the constant: is popularity among shared users a better guide than among all?"""
        top = np.r_[
            0,
            np.argsort(-self.model.target.item_counts.cpu().numpy()[1:], kind="stable")[:ITEMS_TO_JUDGE_BY]
            + 1,
        ]
        numbers = np.zeros(len(features), np.int32)
        numbers[top] = np.arange(len(top))
        asked = replace(valid.asked, columns=numbers[valid.asked.columns], n_columns=len(top))
        asked, profiles, nothing = (
            asked.where(asked.columns > 0),
            self.model.profiles(valid.known),
            Rows.empty(*asked.shape),
        )

        def error(penalty: float, on_constant: float) -> float:
            direct = ridge(gram, right[:, top], self.model.width, penalty, on_constant).T
            return plain_error(listed(profiles, torch.cat([features[top], direct], 1), asked, nothing, 30))

        penalty = RANKING_PENALTIES[int(np.argmin(_smoothed([error(p, 0) for p in RANKING_PENALTIES])))]
        return penalty, min((0, len(self.users), 10 * len(self.users)), key=lambda c: error(penalty, c))


def _trust(gains: Tensor) -> float:
    """How much of the network's correction to keep. The best of several epochs gains a little by luck alone."""
    evidence = (gains.mean() / gains.std() * len(gains) ** 0.5).nan_to_num().item()  # in standard errors
    return float(np.interp(evidence, [1.0, 4.0], [LEAST_TRUST, 1.0]))


def _smoothed(errors: list[float]) -> np.ndarray:
    """Hits are few and noisy; a penalty's neighbours help to judge it."""
    return np.convolve(np.pad(errors, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
