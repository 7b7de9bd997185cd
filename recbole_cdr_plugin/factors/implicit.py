"""Factors for top-k lists: least squares on every pair of user and item, taken (1) or not (0)."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.alternating import AlternatingModel
from recbole_cdr_plugin.factors.bases import ALL, Embedding, Index, Side
from recbole_cdr_plugin.factors.model import Probe, UserEmbedding
from recbole_cdr_plugin.fitting.choices import ListJudge
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.collectives import combined, gathered
from recbole_cdr_plugin.kernels.least_squares import Prior, matrix_power, sum_rows
from recbole_cdr_plugin.kernels.sharding import Shard

SMOOTHING = 3.0  # added to counts, so that a lone pair does not get a factor to itself
FACTOR_WEIGHTS = (1.0, 0.5, 0.25, 0.125, 0.0625)
USUAL_PRIOR_COUNT = 5.0


class ImplicitALS(AlternatingModel):
    """A user's slope is their expected number of interactions. It meets the item's share of all of them.

    A pair weighs 1 / (user's count * item's count). Since the weight is a product, all users share
    one Gram matrix and so do all items, and a sweep costs no more than the interactions that exist.
    """

    mean_count: Tensor
    prior_count: Tensor  # how many of a user's own interactions weigh as much as the prior
    factor_weight: Tensor  # how far a user's own factors count beside popularity

    def __init__(self, config: Any, users: Side, items: Side) -> None:
        super().__init__(config, users, items)
        self.n_outputs = self.width + 1
        self.register_buffer("mean_count", torch.ones(()))
        self.register_buffer("prior_count", torch.tensor(USUAL_PRIOR_COUNT))
        self.register_buffer("factor_weight", torch.ones(()))
        self.penalty.fill_(config.reg_weight)

    def expect_two_domains(self) -> None:
        self.prior_count.fill_(20)  # source interactions say less of the target than its own do

    @torch.no_grad()
    def fit(self, interactions: Interactions, probe: Probe | None, stage: Stage) -> None:
        self.sweep(self.start(interactions), self.config.als_sweeps, stage)
        if probe:
            self._choose_factor_weight(probe)

    def _choose_factor_weight(self, probe: Probe) -> None:
        n_items = probe.held_out.n_items  # a joint model's source items come after these
        owned = replace(probe.given.where(probe.given.items < n_items), n_items=n_items)
        judge, gains = ListJudge(self.item_vectors()[:n_items], 10), []
        for weight in FACTOR_WEIGHTS:
            self.factor_weight.fill_(weight)
            users = self.user_vectors(self.fold_in(probe.given, probe.users))
            gains.append(judge(users, probe.held_out, owned).mean())
        self.factor_weight.fill_(FACTOR_WEIGHTS[int(np.argmax(gains))])

    def count(self, interactions: Interactions) -> None:
        super().count(interactions)
        self.mean_count.fill_(interactions.totals.sum() / max(int(np.count_nonzero(interactions.counts)), 1))

    def fit_users(self, shard: Shard) -> None:
        factors = gathered(self._own_factors(shard.own, shard.blocks.own))
        self.assign(self.users, Embedding(factors, torch.zeros_like(self.users.bias)), shard)

    def fit_items(self, shard: Shard) -> None:
        by_item, counts = shard.transposed, gathered(self._counts(shard.own)[:, 0])
        prior = self.items.prior(self.penalty.item(), 0.0)
        own = _Regression(self.users().factors, counts, prior, shard).solve(by_item.own, by_item.blocks.own)
        # The product is the same for any mixing of the factors; this one gives a user's a meaningful length.
        spread = combined(own.T @ (own * _weights(by_item.own_rows(self.item_counts))))
        factors = gathered(own @ matrix_power(spread, -0.5))
        self.assign(self.items, Embedding(factors, torch.zeros_like(self.items.bias)), by_item)

    def mean_loss(self, interactions: Interactions, users: np.ndarray) -> float:
        """A user's weighted squared error over all items, found without visiting them."""
        counts, item_weights = self._counts(interactions), _weights(self.item_counts)
        shares = self.item_counts[:, None] / self.item_counts.sum()
        # Over all items: the squared gap between a user's ones and their count times the shares.
        gaps = sum_rows(interactions, item_weights) - 2 * counts * sum_rows(
            interactions, item_weights * shares
        )
        gaps += counts**2 * (item_weights * shares**2).sum()
        factors, items = self._own_factors(interactions, users), self.items().factors
        weighted = items * item_weights
        explained = sum_rows(interactions, weighted) - counts * (shares.T @ weighted)
        gaps += ((factors @ (items.T @ weighted) - 2 * explained) * factors).sum(1, keepdim=True)
        return (gaps * _weights(counts[:, 0])).mean().item()

    def _counts(self, interactions: Interactions) -> Tensor:
        return self.tensor(interactions.totals).float()[:, None]

    def fitted(self, users: Index = ALL) -> UserEmbedding:
        factors, bias = self.users(users)
        return UserEmbedding(factors, torch.zeros_like(bias), self.mean_count.expand_as(bias))

    def user_vectors(self, embedding: UserEmbedding) -> Tensor:
        return torch.cat([embedding.factors, embedding.slope], 1)

    def item_vectors(self, items: Index = ALL) -> Tensor:
        shares = self.item_counts[items, None] / self.item_counts.sum().clamp_min(1)
        return torch.cat([self.items(items).factors, shares], 1)

    def decode(self, output: Tensor) -> UserEmbedding:
        factors, extra_count = output.split([self.width, 1], 1)
        return UserEmbedding(factors, torch.zeros_like(extra_count), extra_count + self.mean_count)

    def encode(self, interactions: Interactions, users: np.ndarray) -> Tensor:
        return torch.cat([self.users(users).factors, self._counts(interactions) - self.mean_count], 1)

    def for_cold_users(self, output: Tensor) -> UserEmbedding:
        """Least squares may expect less than nothing of a quiet user. Popularity should still count."""
        embedding = self.decode(output)
        return embedding._replace(slope=embedding.slope.clamp_min(self.mean_count))

    def shrunk(self, embedding: UserEmbedding, share: Tensor) -> UserEmbedding:
        return embedding._replace(factors=share * embedding.factors)

    @cached_property
    def user_regression(self) -> "_Regression":
        with torch.no_grad():
            return _Regression(
                self.items().factors, self.item_counts, self.users.prior(self.penalty.item(), 0.0)
            )

    def _own_factors(self, interactions: Interactions, users: Index) -> Tensor:
        return self.user_regression.solve_many(interactions, users)

    def fold_in(
        self, interactions: Interactions, users: np.ndarray, prior: UserEmbedding | None = None
    ) -> UserEmbedding:
        prior, counts = prior or self.baseline(len(users)), self._counts(interactions)
        factors = self.factor_weight * self._own_factors(interactions, users) * (counts > 0)
        weight = self.mean_count / self.prior_count
        return UserEmbedding(prior.factors + factors * weight, prior.bias, prior.slope + counts * weight)


def _weights(counts: Tensor) -> Tensor:
    return ((counts > 0) / (counts + SMOOTHING))[:, None]


class _Regression:
    """The weighted ridge regression, on `fixed`, of a row of ones less what popularity explains.

    With `fixed`'s shard, the processes share out its Gram matrix.
    """

    def __init__(self, fixed: Tensor, counts: Tensor, prior: Prior, shard: Shard | None = None) -> None:
        width = fixed.shape[1]
        weighted, precision = fixed * _weights(counts), prior.precision[:width, :width]
        gram = combined(shard.own_rows(fixed).T @ shard.own_rows(weighted)) if shard else fixed.T @ weighted
        self.inverse = torch.linalg.inv(gram + precision)
        self.center, self.pull = Embedding.split(prior.center).factors, precision @ self.inverse
        self.per_interaction = weighted.sub_(counts @ weighted / counts.sum().clamp_min(1))

    def solve(self, interactions: Interactions, ids: Index) -> Tensor:
        return torch.addmm(self._from_prior(ids), sum_rows(interactions, self.per_interaction), self.inverse)

    def solve_many(self, interactions: Interactions, ids: Index) -> Tensor:
        """The same, and faster for more rows than `fixed` has, in one call or in several."""
        return sum_rows(interactions, self._solved_per_interaction).add_(self._from_prior(ids))

    @cached_property
    def _solved_per_interaction(self) -> Tensor:
        return self.per_interaction @ self.inverse

    def _from_prior(self, ids: Index) -> Tensor:
        return (self.center if len(self.center) == 1 else self.center[ids]) @ self.pull
