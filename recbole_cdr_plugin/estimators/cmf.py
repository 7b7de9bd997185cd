"""Collective matrix factorization: one factor model of both domains, with one table of users."""

from dataclasses import replace

import numpy as np

from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.estimators.factorization import Factorization
from recbole_cdr_plugin.factors.model import FactorModel, Probe, UserEmbedding
from recbole_cdr_plugin.fitting.context import Context


class CMF(Factorization):
    source_basis = Basis.source_ratings
    is_joint = True

    def _target_model(self) -> FactorModel:
        schema = self.schema
        n_items = schema.n_items + schema.n_source_items
        attributes = [attribute.placed(0, n_items) for attribute in schema.item_attributes]
        attributes += [attribute.placed(schema.n_items, n_items) for attribute in schema.source_attributes]
        model = self.recipe.factors("joint", n_items, attributes)
        if not schema.is_linked_by_items:
            model.expect_two_domains()
        return model

    def _joint(self, histories: Histories) -> Interactions:
        """Where only items link the domains, a product has one column: the target's."""
        both, schema = histories.both, self.schema
        if not schema.is_linked_by_items:
            return both
        twins = np.r_[np.zeros(schema.n_items, np.int32), schema.twins][both.items]
        return replace(both, items=np.where(twins > 0, twins, both.items))

    def _fit_stages(
        self, train: Histories, valid: HeldOut | None, context: Context, is_last: bool = True
    ) -> None:
        probe = (
            Probe(valid.histories.users, self._joint(valid.histories), valid.interactions) if valid else None
        )
        self._fit_factors("joint", self.target.fit, self._joint(train), probe, context, is_last)

    def _refit_stages(self, train: Histories, context: Context) -> None:
        self._refit_factors("joint", self.target, self._joint(train), context)

    def user_embeddings(self, histories: Histories) -> UserEmbedding:
        # A slope fitted to sparse source ratings would mislead in the target.
        embedding = self.target.embed(
            self._joint(histories), histories.users, histories.are_new, own_slope=False
        )
        if self.schema.is_linked_by_items:
            return embedding
        is_cold = (histories.target.counts == 0) & (histories.source.counts > 0)
        return self.target.shrunk(embedding, self.transfer_share).where(is_cold, embedding)
