import numpy as np

from recbole_cdr_plugin.core.layout import Basis
from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.models.base import BridgeStage, FactorStage
from recbole_cdr_plugin.models.bias import Bias


class Mean(Bias):
    """The mean of the target's training ratings, for every pair."""

    def stages(self) -> list[FactorStage | BridgeStage]:
        return []

    def prepared(self, rows: Rows) -> Rows:
        return Rows.empty(*rows.shape)

    def basis(self, cohort: Cohort) -> np.ndarray:
        return np.full(len(cohort), Basis.same_for_all, np.uint8)
