"""DIF-SR's encoder (Xie, Zhou and Kim, SIGIR 2022): a causal transformer over packed sequences."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.sequential.decoupled_attention import DecoupledAttention
from recbole_cdr_plugin.sequential.dropout import Dropout
from recbole_cdr_plugin.sequential.packing import Packing
from recbole_cdr_plugin.settings.difsr import EncoderConfig

INITIAL_SPREAD = 0.02


class AttributeEmbedding(nn.Module):
    """The sum of an item's value vectors, normalised; zero where the attribute is missing."""

    codes: Tensor

    def __init__(self, attribute: Attribute, width: int) -> None:
        super().__init__()
        self.register_buffer("codes", torch.tensor(attribute.codes))
        self.values = nn.Embedding(attribute.size, width, padding_idx=0)

    def forward(self, items: Tensor) -> Tensor:
        pooled = self.values(self.codes[items]).sum(1)
        return functional.layer_norm(pooled, pooled.shape[-1:])


class EncoderLayer(nn.Module):
    def __init__(
        self, attention: DecoupledAttention, width: int, inner_size: int, dropout_prob: float
    ) -> None:
        super().__init__()
        self.attention, self.attention_norm = attention, nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, inner_size), nn.GELU(), nn.Linear(inner_size, width)
        )
        self.feed_forward_norm = nn.LayerNorm(width)
        self.dropout = Dropout(dropout_prob)

    def forward(self, hidden: Tensor, side_streams: list[Tensor], mask: Tensor) -> Tensor:
        hidden = self.attention_norm(hidden + self.dropout(self.attention([hidden, *side_streams], mask)))
        return self.feed_forward_norm(hidden + self.dropout(self.feed_forward(hidden)))


class SequenceEncoder(nn.Module):
    """Reads item vectors that the caller owns. Positions and attributes only steer the attention."""

    def __init__(
        self, width: int, attributes: Sequence[Attribute], max_length: int, config: EncoderConfig
    ) -> None:
        super().__init__()
        self.max_length = max_length
        self.input_norm, self.dropout = nn.LayerNorm(width), Dropout(config.hidden_dropout_prob)
        self.positions = nn.Embedding(max_length, config.attribute_hidden_size)
        self.attributes = nn.ModuleList(
            AttributeEmbedding(each, config.attribute_hidden_size) for each in attributes
        )
        widths = [width] + [config.attribute_hidden_size] * (1 + len(attributes))
        attentions = (
            DecoupledAttention(widths, config.n_heads, config.fusion_type, config.attn_dropout_prob)
            for _ in range(config.n_layers)
        )
        self.layers = nn.ModuleList(
            EncoderLayer(each, width, config.inner_size, config.hidden_dropout_prob) for each in attentions
        )
        for module in self.layers.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=INITIAL_SPREAD)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(self, vectors: Tensor, items: Tensor, lengths: Tensor) -> Tensor:
        """The output at every token, for sequences of up to `max_length` given one after another.

        vectors is [tokens, width], items is [tokens], and lengths adds up to tokens.
        """
        packing = Packing.of(lengths)
        hidden = packing.pack(self.dropout(self.input_norm(vectors)))
        side_streams = [self.positions(packing.positions)]
        side_streams += [packing.pack(attribute(items)) for attribute in self.attributes]
        mask = torch.where(packing.visible(), 0.0, -torch.inf)[:, None]
        for layer in self.layers:
            hidden = layer(hidden, side_streams, mask)
        return packing.unpack(hidden)

    def last(self, vectors: Tensor, items: Tensor, lengths: Tensor) -> Tensor:
        """[B, width] for right-padded, oldest-first histories: vectors [B, L, width] and items [B, L]."""
        read = self.recent(items, lengths)
        return self.last_of_tokens(vectors[read], items[read], read.sum(1))

    def last_of_tokens(self, vectors: Tensor, items: Tensor, lengths: Tensor) -> Tensor:
        return self(vectors, items, lengths)[lengths.cumsum(0) - 1]

    def recent(self, items: Tensor, lengths: Tensor) -> Tensor:
        """Which cells of right-padded histories hold their `max_length` newest items."""
        age = lengths[:, None] - torch.arange(items.shape[1], device=items.device)
        return (age > 0) & (age <= self.max_length)
