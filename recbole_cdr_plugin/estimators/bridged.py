"""Fit each domain alone, and carry users across by a bridge."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.bridges.bridge import BridgeShape
from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.estimators.factorization import Factorization
from recbole_cdr_plugin.estimators.recipe import Recipe, seeded
from recbole_cdr_plugin.factors.bases import blank_table
from recbole_cdr_plugin.factors.model import Probe
from recbole_cdr_plugin.fitting.context import Context


class Bridged(Factorization):
    source_basis = Basis.bridge
    direct: Tensor  # each target item's own weights on the bridge's inputs; it may have no columns

    def __init__(self, config: Any, schema: Schema, recipe: Recipe, bridge_class: Any) -> None:
        super().__init__(config, schema, recipe)
        self.source = recipe.factors("source", schema.n_source_items, schema.source_attributes)
        self.extractor = extractor = recipe.features(self.source, config.history_length, config.history_above)
        width = self.source.width
        shape = BridgeShape(
            width,
            vector=width + extractor.n_offsets,
            summary=extractor.n_summary,
            item=width + extractor.n_item_biases,
            output=self.target.n_outputs,
            is_residual=recipe.bridge_fit.is_residual,
            attributes=schema.source_attributes,
        )
        with seeded(recipe.seed, "bridge"):
            self.bridge = bridge_class(shape, config)
        self.register_buffer(
            "direct", blank_table(schema.n_items, recipe.bridge_fit.n_direct_weights(self.bridge))
        )

    def features(self, histories: Histories) -> UserFeatures:
        return self.extractor(self.source, histories)

    def _fit_stages(
        self, train: Histories, valid: HeldOut | None, context: Context, is_last: bool = True
    ) -> None:
        shared = train.shared()
        if len(shared) < 2:
            raise DataError("Too few training users have rows in both domains to fit a bridge.")
        probe = Probe.one_in_four(valid.histories.users, valid.histories.source) if valid else None
        self._fit_factors("source", self.source.fit_source, train.source, probe, context, is_last=False)
        super()._fit_stages(train, valid, context, is_last=False)
        self._bridge_fit = self.recipe.bridge_fit(self.bridge, self.features, self.target)
        with (
            context.stage("bridge", is_last=True) as stage,
            seeded(self.recipe.seed, "bridge"),
        ):  # for dropout
            with torch.no_grad():
                self.extractor.fit(self.source, shared)
            self._bridge_fit.fit(train, valid, self.direct, stage)

    def _refit_stages(self, train: Histories, context: Context) -> None:
        if context.predicts_future:
            self._refit_factors("source", self.source, train.source, context)
            with torch.no_grad():
                self.extractor.fit(self.source, train.shared())
        super()._refit_stages(train, context)
        with context.stage("bridge refit") as stage:
            self._bridge_fit.refit(train, self.direct, stage)

    def item_vectors(self) -> Tensor:
        return torch.cat([super().item_vectors(), self.direct], 1)

    def user_vectors(self, histories: Histories, restored: bool = False) -> Tensor:
        with_source = np.flatnonzero(histories.source.counts)
        if len(with_source) == len(histories):
            return self._carried_across(histories, restored)()
        vectors = pad(super().user_vectors(histories, restored), (0, self.direct.shape[1]))
        if len(with_source):
            vectors[with_source] = self._carried_across(histories.take(with_source), restored)()
        return vectors

    def user_vectors_later(self, histories: Histories) -> Callable[[], Tensor]:
        if histories.source.counts.all():
            return self._carried_across(histories, restored=False)
        return super().user_vectors_later(histories)

    def _carried_across(self, histories: Histories, restored: bool) -> Callable[[], Tensor]:
        """The bridge runs now. The rest, which calibration changes, runs in each call."""
        users = self.features(histories)
        output = self.bridge(users)

        def vectors() -> Tensor:
            embedding = self.target.for_cold_users(self.transfer_share * output)
            if len(histories.target):
                embedding = self.target.fold_in(histories.target, histories.users, embedding)
            bridged = self._as_vectors(embedding, restored)
            if not self.direct.shape[1]:
                return bridged
            return torch.cat([bridged, self.transfer_share * self.bridge.inputs(users)], 1)

        return vectors

    @torch.no_grad()
    def attention(self, histories: Histories) -> Interactions:
        users = self.eval().features(self.standardization(histories))
        weights = self.bridge.attention(users)
        if weights is None:
            return super().attention(histories)
        present, items, values = (part.cpu().numpy() for part in (users.present, users.items, weights))
        return Interactions.from_grouped(
            present.nonzero()[0], items[present], values[present], histories.source.shape
        )
