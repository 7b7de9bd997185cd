"""Factors for standardised ratings: biases first, then alternating least squares."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.alternating import AlternatingModel
from recbole_cdr_plugin.factors.bases import ALL, Embedding, Index, Side
from recbole_cdr_plugin.factors.model import (
    HELD_FIXED,
    ITEM_BIAS_PENALTY,
    USER_BIAS_PENALTY,
    Mask,
    Probe,
    UserEmbedding,
)
from recbole_cdr_plugin.fitting.choices import rating_gains
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.collectives import gathered
from recbole_cdr_plugin.kernels.distributed import agreed
from recbole_cdr_plugin.kernels.least_squares import Design, Prior, solve, sum_rows
from recbole_cdr_plugin.kernels.sharding import Shard

PENALTIES = (20.0, 10.0, 5.0, 2.5, 1.25)
SWEEPS_PER_PENALTY = 3
BIAS_SWEEPS = 4
SLOPE_PENALTY = 20.0
PRIOR_WEIGHT = 2.0  # a bridged embedding is nearer the truth than zero is, so it pulls harder


class ExplicitALS(AlternatingModel):
    """A user's slope is 1 in training. Served users have their own: some follow reputations more."""

    has_biases = True

    @property
    def n_outputs(self) -> int:  # type: ignore[override]
        return self.width + 2

    @torch.no_grad()
    def fit(self, interactions: Interactions, probe: Probe | None, stage: Stage) -> None:
        shard = self.start(interactions)
        if probe and self.config.reg_weight is None:
            self._lower_penalty_while_it_helps(shard, probe, stage)
        else:
            self.penalty.fill_(self.config.reg_weight or PENALTIES[0])
            self.sweep(shard, self.config.als_sweeps, stage)

    def fit_source(self, interactions: Interactions, probe: Probe | None, stage: Stage) -> None:
        """The probe's users stay out only while they choose the penalty."""
        if probe and self.config.reg_weight is None:
            self.fit(interactions.without(probe.users), probe, stage)
            self.refit(interactions, probe.users, stage)
        else:
            self.fit(interactions, None, stage)

    def _lower_penalty_while_it_helps(self, shard: Shard, probe: Probe, stage: Stage) -> None:
        best_error, best_state = np.inf, self.state_dict()
        for penalty in PENALTIES:
            self.penalty.fill_(penalty)
            self.sweep(shard, SWEEPS_PER_PENALTY, stage)
            users = self.user_vectors(self.fold_in(probe.given, probe.users))
            gains = rating_gains(users, self.item_vectors(), probe.held_out)
            error = agreed(float(np.sqrt(-gains.sum() / len(probe.held_out))))
            stage.context.curves[-1]["valid"] = error
            if error < best_error:
                best_error, best_state = error, deepcopy(self.state_dict())
            elif error > 1.0005 * best_error:  # an equal error means that the factors are still all zero
                break
        self.load_state_dict(best_state)

    def chosen(self) -> dict[str, float]:
        return {"penalty": self.penalty.item()} if self.width else {}

    def start(self, interactions: Interactions) -> Shard:
        """Item biases come first and then stay, or factors would take a noisy share of them."""
        shard = super().start(interactions)
        by_item, factors = shard.transposed, self.items().factors.clone()
        user_biases = self.penalty.new_zeros(interactions.shape[0], 1)
        for _ in range(BIAS_SWEEPS):
            center = Embedding.split(self.items.prior(1.0, 1.0).center).bias
            item_biases = _biases(by_item, user_biases, ITEM_BIAS_PENALTY, center)
            self.assign(self.items, Embedding(factors, item_biases), by_item)
            user_biases = _biases(shard, item_biases, USER_BIAS_PENALTY, center.new_zeros(1, 1))
        return shard

    def fit_users(self, shard: Shard) -> None:
        self._half_sweep(self.users, shard, self.items(), self._user_prior())

    def fit_items(self, shard: Shard) -> None:
        prior, biases = self.items.prior(self.penalty.item(), HELD_FIXED), self.items().bias
        factors = Embedding.split(prior.center).factors.expand(len(biases), -1)
        center = Embedding(factors, biases).joined()
        self._half_sweep(self.items, shard.transposed, self.users(), Prior(prior.precision, center))

    def _half_sweep(self, side: Side, shard: Shard, fixed: Embedding, prior: Prior) -> None:
        design = Design(fixed.factors, fixed.bias[:, 0], with_constant=True)
        solved = solve(shard.own, design, Prior(prior.precision, shard.own_rows(prior.center)))
        self.assign(side, Embedding.split(gathered(solved)), shard)

    def _user_prior(self, users: Index = ALL) -> Prior:
        return self.users.prior(self.penalty.item(), USER_BIAS_PENALTY, users)

    def mean_loss(self, interactions: Interactions, users: np.ndarray) -> float:
        vectors = self.user_vectors(self.fitted(users[interactions.users]))
        scores = (vectors * self.item_vectors(interactions.items)).sum(1)
        return float(np.mean((scores.cpu().numpy() - interactions.values) ** 2))

    def fitted(self, users: Index = ALL) -> UserEmbedding:
        factors, bias = self.users(users)
        return UserEmbedding(factors, bias, torch.ones_like(bias))

    def user_vectors(self, embedding: UserEmbedding) -> Tensor:
        return torch.cat(embedding, 1)

    def item_vectors(self, items: Index = ALL) -> Tensor:
        embedding = self.items(items)
        return torch.cat([embedding.multipliers(), embedding.bias], 1)

    def _split(self, vectors: Tensor) -> UserEmbedding:
        return UserEmbedding(*vectors.split([self.width, 1, 1], 1))

    def decode(self, output: Tensor) -> UserEmbedding:
        factors, bias, extra_slope = self._split(output)
        return UserEmbedding(factors, bias, extra_slope + 1)

    def encode(self, interactions: Interactions, users: np.ndarray) -> Tensor:
        factors, bias, slope = self.fitted(users)
        return torch.cat([factors, bias, slope - 1], 1)

    def fold_in(
        self, interactions: Interactions, users: np.ndarray, prior: UserEmbedding | None = None
    ) -> UserEmbedding:
        return self._solve(interactions, users, HELD_FIXED if prior is None else SLOPE_PENALTY, prior)

    def embed(
        self, interactions: Interactions, users: np.ndarray, are_new: Mask, own_slope: bool = True
    ) -> UserEmbedding:
        """With no factors this is the Bias baseline, which stays a plain sum."""
        return self._solve(
            interactions, users, SLOPE_PENALTY if own_slope and self.width else HELD_FIXED, None
        )

    def _solve(
        self, interactions: Interactions, users: np.ndarray, slope_penalty: float, start: UserEmbedding | None
    ) -> UserEmbedding:
        prior = self._user_prior(users)
        weight = 1 if start is None else PRIOR_WEIGHT
        precision = torch.block_diag(weight * prior.precision, prior.precision.new_tensor([[slope_penalty]]))
        center = pad(prior.center, (0, 1), value=1.0) if start is None else self.user_vectors(start)
        return self._split(solve(interactions, self.design, Prior(precision, center)))

    def curvature(self, interactions: Interactions) -> Tensor:
        """The diagonal of each item's normal equations."""
        penalties = self.items.prior(self.penalty.item(), ITEM_BIAS_PENALTY).precision.diag()
        by_item = Shard.of(interactions).transposed
        return gathered(sum_rows(by_item.own, self.users().multipliers() ** 2)) + penalties

    def left_out(
        self, interactions: Interactions, users: np.ndarray, curvature: Tensor
    ) -> tuple[Interactions, Tensor]:
        """The interactions over a table with one item each: that item as if fitted without the rating.

        A bridge trained on items that have seen the answer would trust them more than a cold user can.
        Taking one observation out of a ridge regression moves its solution by H^-1 x e; `curvature`
        is the diagonal that stands in for H.
        """
        rows, items, ratings = map(self.tensor, (interactions.users, interactions.items, interactions.values))
        user = Embedding(*(part.index_select(0, rows) for part in self.users(users)))
        item_factors, _, item_bias = self._split(self.design.features.index_select(0, items))
        x = user.multipliers()
        step = Embedding.split(x / (curvature.index_select(0, items) - x * x))
        beyond_item = ratings[:, None] - item_bias
        error = beyond_item - user.bias - (user.factors * item_factors).sum(1, keepdim=True)
        sums = beyond_item.new_zeros(len(users), 1).index_add_(0, rows, beyond_item)
        user_biases = sums / (self.tensor(interactions.counts).to(sums)[:, None] + USER_BIAS_PENALTY)
        bias_error = beyond_item - user_biases.index_select(0, rows)
        without = Embedding(item_factors - step.factors * error, item_bias - step.bias * bias_error)
        n = len(interactions)
        table = torch.cat([without.multipliers(), without.bias], 1)
        return replace(interactions, items=np.arange(n, dtype=np.int32), n_items=n), table


def _biases(shard: Shard, others: Tensor, penalty: float, center: Tensor) -> Tensor:
    """Each row's mean of what the other side's biases leave, pulled towards `center`."""
    sums, counts = (torch.as_tensor(a).to(others)[:, None] for a in (shard.own.sums, shard.own.counts))
    left = sums - sum_rows(shard.own, others.contiguous())
    return gathered((left + penalty * shard.own_rows(center)) / (counts + penalty))
