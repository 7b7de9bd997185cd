"""Collective matrix factorization: one factor model of both domains, with one table of users."""

from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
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
        model.expect_two_domains()
        return model

    def _fit_stages(
        self, train: Histories, valid: HeldOut | None, context: Context, is_last: bool = True
    ) -> None:
        probe = Probe(valid.histories.users, valid.histories.both, valid.interactions) if valid else None
        self._fit_factors("joint", self.target.fit, train.both, probe, context, is_last)

    def _refit_stages(self, train: Histories, context: Context) -> None:
        self._refit_factors("joint", self.target, train.both, context)

    def user_embeddings(self, histories: Histories) -> UserEmbedding:
        # A slope fitted to sparse source ratings would mislead in the target.
        embedding = self.target.embed(histories.both, histories.users, histories.are_new, own_slope=False)
        is_cold = (histories.target.counts == 0) & (histories.source.counts > 0)
        return self.target.shrunk(embedding, self.transfer_share).where(is_cold, embedding)
