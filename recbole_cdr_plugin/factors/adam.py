"""The paper's factors: raw ratings and dense Adam, with no mean, biases or penalty."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Basis
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.bases import ALL, AttributeSide, Index, Side
from recbole_cdr_plugin.factors.model import (
    HELD_FIXED,
    ITEM_BIAS_PENALTY,
    FactorModel,
    Mask,
    Probe,
    UserEmbedding,
)
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels import packing
from recbole_cdr_plugin.kernels.adam import Adam
from recbole_cdr_plugin.kernels.lazy_adam import factor_epoch, machine_epoch
from recbole_cdr_plugin.kernels.least_squares import Prior, solve
from recbole_cdr_plugin.kernels.packing import PackedWeights


class AdamFactors(FactorModel):
    """Only FM has biases. An unknown user (of slope 0) or an untrained item gets the item's mean."""

    depends_on = ("epochs", "learning_rate", "train_batch_size")
    item_means: Tensor
    typical: Tensor  # the training users' mean factors

    def __init__(self, config: Any, users: Side, items: Side) -> None:
        super().__init__(config, users, items)
        self.n_outputs = self.width
        self.mean = nn.Parameter(torch.zeros(()), requires_grad=items.bias.requires_grad)
        self.register_buffer("item_means", torch.zeros(len(items.vectors)))
        self.register_buffer("typical", torch.zeros(1, self.width))

    def fit(self, interactions: Interactions, probe: Probe | None, stage: Stage) -> None:
        with torch.no_grad():
            self.users.vectors.copy_(self.normal(stage, len(self.users.vectors)))
            seen = np.flatnonzero(interactions.item_counts)  # so that items of test users alone move no draw
            self.items.vectors[seen] = self.normal(stage, len(seen))
        self.count(interactions)
        compiled = self._machine_epochs if self.mean.requires_grad else self._factor_epochs
        epochs = compiled if packing.can_compile(self.mean) else self._autograd_epochs

        def losses() -> Iterator[float]:
            for loss in epochs(interactions, stage):
                self.count(interactions)
                yield loss

        stage.run_epochs(losses())

    @torch.no_grad()
    def count(self, interactions: Interactions) -> None:
        super().count(interactions)
        sums = np.bincount(interactions.items, interactions.values, interactions.n_items)
        prior = ITEM_BIAS_PENALTY * interactions.values.mean()
        self.item_means.copy_(
            torch.as_tensor((sums + prior) / (interactions.item_counts + ITEM_BIAS_PENALTY))
        )
        self.typical.copy_(self.users().factors[self.tensor(interactions.counts > 0)].mean(0))
        self.changed()

    def _autograd_epochs(self, interactions: Interactions, stage: Stage) -> Iterator[float]:
        users, items, ratings = map(
            self.tensor, (interactions.users, interactions.items, interactions.values)
        )

        def squared_error(batch: Tensor) -> Tensor:
            vectors = self.user_vectors(self.fitted(users[batch]))
            return ((vectors * self.item_vectors(items[batch])).sum(1) - ratings[batch]).square().sum()

        adam = Adam([p for p in self.parameters() if p.requires_grad], self.config.learning_rate)
        for order in stage.shuffles(len(interactions), self.config.epochs):
            yield adam.epoch(squared_error, order, self.config.train_batch_size)

    def _arguments(self, interactions: Interactions, stage: Stage) -> Iterator[tuple[Any, ...]]:
        """Items are numbered after users."""
        config = self.config
        columns = (
            interactions.users,
            interactions.items + np.int32(interactions.shape[0]),
            interactions.values,
        )
        shuffles = stage.shuffles(len(interactions), config.epochs)
        return packing.epoch_arguments(
            columns, shuffles, config.epochs, config.train_batch_size, config.learning_rate
        )

    def _factor_epochs(self, interactions: Interactions, stage: Stage) -> Iterator[float]:
        tables = PackedWeights([self.users.vectors], [self.items.vectors])
        head = PackedWeights(*self.users.head() or self.items.head() or [[self.users.vectors[:0]]])
        for arguments in self._arguments(interactions, stage):
            loss = factor_epoch(tables.state, head.state, bool(self.users.head()), *arguments)
            tables.unpack()
            head.unpack()
            yield loss

    def _machine_epochs(self, interactions: Interactions, stage: Stage) -> Iterator[float]:
        sides, n_ids = (self.users, self.items), sum(interactions.shape)
        blocks, ids = [[side.vectors, side.bias] for side in sides], np.arange(n_ids)
        features = Interactions.from_grouped(ids, ids, np.ones(n_ids), (n_ids, n_ids))
        for side, offset in zip(sides, (0, interactions.shape[0])):
            if isinstance(side, AttributeSide):
                blocks.append([side.attribute_vectors, side.attribute_bias])
                own, shape = side.members, (n_ids, side.members.n_items)
                features = features.beside(
                    Interactions.from_grouped(own.users + offset, own.items, own.values, shape)
                )
        tables, mean = PackedWeights(*blocks), PackedWeights([self.mean.view(1, 1)])
        fixed = self.width, features.starts, features.items, features.values
        for arguments in self._arguments(interactions, stage):
            loss = machine_epoch(tables.state, mean.state, *fixed, *arguments)
            tables.unpack()
            mean.unpack()
            yield loss

    def fitted(self, users: Index = ALL) -> UserEmbedding:
        factors, bias = self.users(users)
        return UserEmbedding(factors, bias, torch.ones_like(bias))

    def user_vectors(self, embedding: UserEmbedding) -> Tensor:
        return torch.cat([*embedding, 1 - embedding.slope], 1)

    def item_vectors(self, items: Index = ALL) -> Tensor:
        embedding, means = self.items(items), self.item_means[items, None]
        is_trained = ((self.item_counts[items] > 0) | self.items.has_attributes(items))[:, None]
        bias = torch.where(is_trained, embedding.bias + self.mean, means)
        return torch.cat([embedding.multipliers() * is_trained, bias, means], 1)

    def decode(self, output: Tensor) -> UserEmbedding:
        return UserEmbedding(output, output.new_zeros(len(output), 1), output.new_ones(len(output), 1))

    def encode(self, interactions: Interactions, users: np.ndarray) -> Tensor:
        return self.users(users).factors

    def embed(
        self, interactions: Interactions, users: np.ndarray, are_new: Mask, own_slope: bool = True
    ) -> UserEmbedding:
        fitted = self.fitted(users).where(users > 0, self._unknown())
        return self.fold_in(interactions, users).where(are_new, fitted) if np.any(are_new) else fitted

    def basis_without_interactions(self, users: np.ndarray, are_new: Mask) -> np.ndarray:
        return np.where((users > 0) & np.logical_not(are_new), Basis.untrained, Basis.fallback_user)

    def fold_in(
        self, interactions: Interactions, users: np.ndarray, prior: UserEmbedding | None = None
    ) -> UserEmbedding:
        precision = torch.diag(self.penalty.new_tensor([1.0] * self.width + [HELD_FIXED] * 3))
        center = self.user_vectors(prior or self.decode(self.typical))
        factors, bias, slope, _ = solve(interactions, self.design, Prior(precision, center)).split(
            [self.width, 1, 1, 1], 1
        )
        folded = UserEmbedding(factors, bias, slope)
        return folded if prior else folded.where(interactions.counts > 0, self._unknown())

    def _unknown(self) -> UserEmbedding:
        return UserEmbedding(*(torch.zeros_like(part) for part in self.baseline()))
