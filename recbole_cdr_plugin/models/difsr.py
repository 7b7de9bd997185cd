"""DIF-SR: next-item prediction in which item attributes steer the attention."""

from typing import Any

import torch
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.networks.difsr import INITIAL_SPREAD, SequenceEncoder
from recbole_cdr_plugin.networks.ranges import require_amounts, require_counts
from recbole_cdr_plugin.networks.sampled_losses import AttributePredictor, draw_classes

ENCODER_SETTINGS = (
    "n_layers",
    "n_heads",
    "inner_size",
    "attribute_hidden_size",
    "fusion_type",
    "hidden_dropout_prob",
    "attn_dropout_prob",
)


class DIFSR(SequentialRecommender):
    """An item's score is the inner product of `encode` and its row of `item_vectors`."""

    input_type = InputType.POINTWISE

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        width = config["hidden_size"]
        attributes = [attribute for attribute in dataset.item_attributes if attribute.size > 1]
        self.sampled_negatives = config["sampled_negatives"]
        self.attribute_loss_weight = config["attribute_loss_weight"]
        require_counts(hidden_size=width)
        require_amounts(attribute_loss_weight=self.attribute_loss_weight)
        if self.sampled_negatives is not None:
            require_counts(sampled_negatives=self.sampled_negatives)
        self.item_embedding = nn.Embedding(self.n_items, width)
        nn.init.normal_(self.item_embedding.weight, std=INITIAL_SPREAD)
        self.encoder = SequenceEncoder(
            width,
            attributes if config["attribute_attention"] else [],
            max_length=self.max_seq_length,
            **{name: config[name] for name in ENCODER_SETTINGS},
        )
        self.predictors = nn.ModuleList(
            AttributePredictor(torch.tensor(attribute.codes), attribute.size, width)
            for attribute in (attributes if self.attribute_loss_weight else [])
        )

    def encode(self, items: Tensor, lengths: Tensor) -> Tensor:
        """[B, hidden_size] for right-padded, oldest-first histories of at least one item."""
        read = self.encoder.recent(items, lengths)
        return self.encoder.last_of_tokens(self.item_embedding(items[read]), items[read], read.sum(1))

    def item_vectors(self) -> Tensor:
        return self.item_embedding.weight

    def sequence_loss(self, items: Tensor, next_items: Tensor, lengths: Tensor) -> Tensor:
        """The loss summed over every position of sequences that are given one after another."""
        return self._summed_loss(self.encoder(self.item_embedding(items), items, lengths), next_items)

    def _summed_loss(self, outputs: Tensor, next_items: Tensor) -> Tensor:
        items, weights, places = draw_classes(next_items, self.n_items, self.sampled_negatives)
        logits = functional.linear(outputs, self.item_embedding(items), weights.log())
        loss = functional.cross_entropy(logits, places, reduction="sum")
        for predictor in self.predictors:
            loss = loss + self.attribute_loss_weight * predictor(outputs, next_items, self.sampled_negatives)
        return loss

    def forward(self, interaction: Any) -> Tensor:
        return self.encode(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN])

    def calculate_loss(self, interaction: Any) -> Tensor:
        """The mean loss of RecBole's rows, one per prefix, for trainers other than PackedTrainer."""
        next_items = interaction[self.POS_ITEM_ID]
        return self._summed_loss(self(interaction), next_items) / len(next_items)

    def predict(self, interaction: Any) -> Tensor:
        return (self(interaction) * self.item_vectors()[interaction[self.ITEM_ID]]).sum(1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self(interaction) @ self.item_vectors().T
