"""DIF-SR: next-item prediction in which item attributes steer the attention."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.sequential.encoder import INITIAL_SPREAD, SequenceEncoder
from recbole_cdr_plugin.sequential.item_scores import CosineScores, InnerProductScores
from recbole_cdr_plugin.sequential.sampled_losses import (
    AttributePredictor,
    draw_classes,
    lookahead_cross_entropy,
)
from recbole_cdr_plugin.settings.difsr import DIFSRConfig


class NextItemNetwork(nn.Module):
    """An item's score is the inner product of `encode` and its row of `item_vectors`."""

    def __init__(self, config: DIFSRConfig, n_items: int, attributes: Sequence[Attribute]) -> None:
        super().__init__()
        self.config, self.n_items = config, n_items
        width, temperature = config.hidden_size, config.temperature
        attributes = [attribute for attribute in attributes if attribute.size > 1]
        self.item_embedding = nn.Embedding(n_items, width)
        nn.init.normal_(self.item_embedding.weight, std=INITIAL_SPREAD)
        attended = attributes if config.attribute_attention else []
        self.encoder = SequenceEncoder(width, attended, config.MAX_ITEM_LIST_LENGTH, config)
        self.scores = CosineScores(n_items, width, temperature) if temperature else InnerProductScores()
        predicted = attributes if config.attribute_loss_weight else []
        self.predictors = nn.ModuleList(AttributePredictor(attribute, width) for attribute in predicted)

    def encode(self, items: Tensor, lengths: Tensor) -> Tensor:
        """One vector for each right-padded, oldest-first history of at least one item."""
        return self.scores.queries(self(items, lengths))

    def item_vectors(self) -> Tensor:
        return self.candidates(torch.arange(self.n_items, device=self.item_embedding.weight.device))

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        """The encoder's last outputs. Padding is never looked up."""
        read = self.encoder.recent(items, lengths)
        return self.encoder.last_of_tokens(self.item_embedding(items[read]), items[read], read.sum(1))

    def sequence_loss(self, items: Tensor, next_items: Tensor, lengths: Tensor) -> Tensor:
        """The loss summed over every position of sequences that are given one after another."""
        return self.summed_loss(self.encoder(self.item_embedding(items), items, lengths), next_items, lengths)

    def candidates(self, items: Tensor) -> Tensor:
        return self.scores.candidates(self.item_embedding(items), items)

    def summed_loss(self, outputs: Tensor, next_items: Tensor, lengths: Tensor) -> Tensor:
        items, weights, labels = draw_classes(next_items, self.n_items, self.config.sampled_negatives)
        logits = functional.linear(self.scores.queries(outputs), self.candidates(items), weights.log())
        loss = lookahead_cross_entropy(logits, labels, lengths, self.config.lookahead_decay)
        for predictor in self.predictors:
            loss = loss + self.config.attribute_loss_weight * predictor(
                outputs, next_items, self.config.sampled_negatives
            )
        return loss
