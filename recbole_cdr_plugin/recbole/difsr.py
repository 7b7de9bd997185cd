"""DIF-SR as a RecBole model."""

from typing import Any

import torch
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_cdr_plugin.estimators.next_item import NextItem
from recbole_cdr_plugin.settings.difsr import DIFSRConfig


class DIFSR(SequentialRecommender):
    """Next-item prediction in which item attributes steer the attention."""

    input_type = InputType.POINTWISE

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.estimator = NextItem(DIFSRConfig.of(config.final_config_dict), dataset.schema)
        self.network = self.estimator.network
        interactions = dataset.split.final.target
        self.estimator.popularity[:] = interactions.item_counts / len(interactions)

    def calculate_loss(self, interaction: Any) -> Tensor:
        """The mean loss of RecBole's rows, one per prefix, for trainers other than PackedTrainer."""
        next_items, outputs = interaction[self.POS_ITEM_ID], self.network(*self._sequences(interaction))
        return self.network.summed_loss(outputs, next_items, torch.ones_like(next_items)) / len(next_items)

    def predict(self, interaction: Any) -> Tensor:
        candidates = self.network.candidates(interaction[self.ITEM_ID])
        return (self.network.encode(*self._sequences(interaction)) * candidates).sum(1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.network.encode(*self._sequences(interaction)) @ self.network.item_vectors().T

    def _sequences(self, interaction: Any) -> tuple[Tensor, Tensor]:
        return interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]
