import torch
from torch import Tensor

from recbole_cdr_plugin.core.attributes import placed
from recbole_cdr_plugin.core.layout import Basis
from recbole_cdr_plugin.core.rows import Cohort
from recbole_cdr_plugin.models.base import BridgeStage, FactorStage, StagedModel
from recbole_cdr_plugin.networks.ranking_factors import RankingFactors


class CMF(StagedModel):
    """Collective matrix factorization: one base on both domains' rows, with one table of users."""

    needs_source = True
    source_basis = Basis.source_ratings

    def build(self) -> int:
        layout, n_items = self.layout, self.n_items + self.layout.n_source_items
        attributes = placed(layout.item_attributes, 0, n_items) + placed(
            layout.source_attributes, self.n_items, n_items
        )
        self.target = self.make_factors("joint", n_items, attributes)
        if isinstance(self.target, RankingFactors):
            self.target.prior_rows.fill_(20)  # source rows say less of the target than its own do
        return self.target.size

    def stages(self) -> list[FactorStage | BridgeStage]:
        return [FactorStage("joint", self.target, lambda c: c.both, lambda q: (q.known.both, q.asked))]

    def profiles(self, cohort: Cohort) -> Tensor:
        if not self.is_paper:  # with no slope: one fitted to sparse source rows misleads in the target
            profiles = self.target.fold_in(cohort.both, cohort.users)
            baseline = self.target.from_bridge(profiles.new_zeros(1, self.target.outputs))
            if self.is_ranking:
                baseline = torch.cat([torch.zeros_like(profiles[:, :-1]), profiles[:, -1:]], 1)
            is_cold = torch.as_tensor(
                (cohort.target.counts == 0) & (cohort.source.counts > 0), device=profiles.device
            )
            return torch.where(
                is_cold[:, None], torch.lerp(baseline, profiles, self.transfer_share), profiles
            )
        are_new = cohort.new_source or cohort.new_target
        return self.target.current(cohort.both, cohort.users, are_new)
