"""DIF-SR: next-item prediction in which item attributes steer the attention."""

from typing import Any

import torch
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.ranges import require_amounts, require_counts
from recbole_cdr_plugin.networks.difsr import INITIAL_SPREAD, SequenceEncoder
from recbole_cdr_plugin.networks.item_scores import CosineScores, InnerProductScores
from recbole_cdr_plugin.networks.sampled_losses import (
    AttributePredictor,
    draw_classes,
    lookahead_cross_entropy,
)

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
        _check_settings(config)
        super().__init__(config, dataset)
        width, temperature = config["hidden_size"], config["temperature"]
        attributes = [attribute for attribute in dataset.item_attributes if attribute.size > 1]
        self.sampled_negatives = config["sampled_negatives"]
        self.lookahead_decay = config["lookahead_decay"]
        self.attribute_loss_weight = config["attribute_loss_weight"]
        self.item_embedding = nn.Embedding(self.n_items, width)
        nn.init.normal_(self.item_embedding.weight, std=INITIAL_SPREAD)
        self.encoder = SequenceEncoder(
            width,
            attributes if config["attribute_attention"] else [],
            max_length=self.max_seq_length,
            **{name: config[name] for name in ENCODER_SETTINGS},
        )
        self.scores = CosineScores(self.n_items, width, temperature) if temperature else InnerProductScores()
        self.predictors = nn.ModuleList(
            AttributePredictor(attribute, width) for attribute in attributes if self.attribute_loss_weight
        )

    def encode(self, items: Tensor, lengths: Tensor) -> Tensor:
        """One vector for each right-padded, oldest-first history of at least one item."""
        return self.scores.queries(self(items, lengths))

    def item_vectors(self) -> Tensor:
        return self._candidates(torch.arange(self.n_items, device=self.item_embedding.weight.device))

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        """The encoder's last outputs. Padding is never looked up."""
        read = self.encoder.recent(items, lengths)
        return self.encoder.last_of_tokens(self.item_embedding(items[read]), items[read], read.sum(1))

    def sequence_loss(self, items: Tensor, next_items: Tensor, lengths: Tensor) -> Tensor:
        """The loss summed over every position of sequences that are given one after another."""
        return self._summed_loss(
            self.encoder(self.item_embedding(items), items, lengths), next_items, lengths
        )

    def calculate_loss(self, interaction: Any) -> Tensor:
        """The mean loss of RecBole's rows, one per prefix, for trainers other than PackedTrainer."""
        next_items = interaction[self.POS_ITEM_ID]
        outputs = self(*self._histories(interaction))
        return self._summed_loss(outputs, next_items, torch.ones_like(next_items)) / len(next_items)

    def predict(self, interaction: Any) -> Tensor:
        return (self.encode(*self._histories(interaction)) * self._candidates(interaction[self.ITEM_ID])).sum(
            1
        )

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.encode(*self._histories(interaction)) @ self.item_vectors().T

    def _histories(self, interaction: Any) -> tuple[Tensor, Tensor]:
        return interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN]

    def _candidates(self, items: Tensor) -> Tensor:
        return self.scores.candidates(self.item_embedding(items), items)

    def _summed_loss(self, outputs: Tensor, next_items: Tensor, lengths: Tensor) -> Tensor:
        items, weights, labels = draw_classes(next_items, self.n_items, self.sampled_negatives)
        logits = functional.linear(self.scores.queries(outputs), self._candidates(items), weights.log())
        loss = lookahead_cross_entropy(logits, labels, lengths, self.lookahead_decay)
        for predictor in self.predictors:
            loss = loss + self.attribute_loss_weight * predictor(outputs, next_items, self.sampled_negatives)
        return loss


def _check_settings(config: Any) -> None:
    require_counts(hidden_size=config["hidden_size"])
    require_amounts(
        attribute_loss_weight=config["attribute_loss_weight"], temperature=config["temperature"] or 0
    )
    require_amounts(most=0.99, lookahead_decay=config["lookahead_decay"])
    if config["attribute_attention"] not in (True, False):
        raise SettingsError(
            f"attribute_attention must be True or False, not {config['attribute_attention']!r}."
        )
    if config["sampled_negatives"] is not None:
        require_counts(sampled_negatives=config["sampled_negatives"])
