"""Models that fit each domain alone and carry users across. A subclass only builds its bridge."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.core.layout import Basis
from recbole_cdr_plugin.core.rows import Cohort
from recbole_cdr_plugin.models.base import BridgeStage, FactorStage, StagedModel, one_in_four
from recbole_cdr_plugin.networks.bridge import Bridge, BridgeShape
from recbole_cdr_plugin.networks.reader import RankingReader, RatingReader, Reader, Users
from recbole_cdr_plugin.networks.sides import blank_table


class BridgedModel(StagedModel):
    """With the task-oriented loss for ranking, target items also weigh the bridge's inputs directly.

    Those weights (`direct`) catch what links single items to the source and no target factor holds.
    """

    needs_source = True
    source_basis = Basis.bridge
    direct: Tensor

    def make_bridge(self, shape: BridgeShape) -> Bridge:
        raise NotImplementedError

    def build(self) -> int:
        size, attributes = super().build(), self.layout.source_attributes
        self.source = self.make_factors("source", self.layout.n_source_items, attributes)
        kind = RankingReader if self.is_ranking else Reader if self.is_paper else RatingReader
        self.reader = reader = kind(self.source, self.config["history_length"], self.config["history_above"])
        sizes = reader.vector_size, reader.summary_size, reader.item_size, self.target.outputs
        with self.seeded("bridge"):
            self.bridge = self.make_bridge(BridgeShape(self.width, *sizes, not self.is_paper, attributes))
        linear = self.bridge.linear
        n_direct = (
            linear.in_features if linear and self.is_ranking and self.config["bridge_loss"] == "task" else 0
        )
        self.register_buffer("direct", blank_table(self.n_items, n_direct))
        return size + n_direct

    def stages(self) -> list[FactorStage | BridgeStage]:
        source = FactorStage(
            "source", self.source, lambda c: c.source, lambda q: one_in_four(q.known.source), True
        )
        return [source, *super().stages(), BridgeStage()]

    def read(self, cohort: Cohort) -> Users:
        return self.reader(self.source, cohort)

    @torch.no_grad()
    def mapping_aims(self, cohort: Cohort, users: Users) -> Tensor:
        """What the mapping-oriented loss wants for training users of both domains."""
        fitted = self.target.to_bridge(cohort.target, cohort.users)
        counts = (torch.as_tensor(rows.counts).to(fitted) for rows in (cohort.source, cohort.target))
        return self.bridge.aims(users, fitted, *counts)

    def item_features(self) -> Tensor:
        return torch.cat([super().item_features(), self.direct], 1)

    def profiles(self, cohort: Cohort) -> Tensor:
        known = np.flatnonzero(cohort.source.counts)
        if len(known) == len(cohort):
            return self._carried_across(cohort)
        profiles = pad(super().profiles(cohort), (0, self.direct.shape[1]))
        if len(known):
            profiles[known] = self._carried_across(cohort.take(known))
        return profiles

    def _carried_across(self, cohort: Cohort) -> Tensor:
        users = self.read(cohort)
        profiles = self.target.for_cold_users(self.transfer_share * self.bridge(users))
        if len(cohort.target):
            profiles = self.target.fold_in(cohort.target, cohort.users, start=profiles)
        if not self.direct.shape[1]:
            return profiles
        return torch.cat([profiles, self.transfer_share * self.bridge.features(users)], 1)
