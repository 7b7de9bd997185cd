"""PTUPCDR (Zhu et al., WSDM 2022): a bridge generated for each user from their source history."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.bridges.bridge import Bridge, BridgeShape, perceptron
from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.sequential.encoder import SequenceEncoder


class AttentionEncoder(nn.Module):
    """The paper's characteristic encoder: a softmax over the history pools it. An empty one gives 0."""

    def __init__(self, size: int, start_uniform: bool) -> None:
        super().__init__()
        self.score = perceptron(size, size, 1, nn.ReLU(inplace=True), start_uniform, bias=False)

    def weights(self, tokens: Tensor, users: UserFeatures) -> Tensor:
        present = users.present
        return self.score(tokens)[:, :, 0].masked_fill(~present, -1e30).softmax(1) * present

    def forward(self, tokens: Tensor, users: UserFeatures) -> Tensor:
        return torch.bmm(self.weights(tokens, users)[:, None], tokens)[:, 0]


class OrderedEncoder(nn.Module):
    """DIF-SR's encoder, which sees the history's order and attributes."""

    def __init__(self, size: int, shape: BridgeShape, length: int, config: Any) -> None:
        super().__init__()
        width = -(-size // config.n_heads) * config.n_heads
        self.inward, self.outward = nn.Linear(size, width), nn.Linear(width, size)
        self.encoder = SequenceEncoder(width, shape.attributes, length, config)

    def forward(self, tokens: Tensor, users: UserFeatures) -> Tensor:
        last = self.encoder.last(self.inward(tokens), users.items, users.lengths.clamp_min(1))
        return self.outward(last) * (users.lengths > 0)[:, None]


class MetaBridge(Bridge):
    """A meta network turns the encoded history into the user's own matrix, applied to their vector.

    If residual, the history carries its ratings and a summary. The user's matrix is then the generated
    one, plus a matrix that all share, plus an offset that is linear in the summary.
    """

    def __init__(self, shape: BridgeShape, config: Any) -> None:
        super().__init__(shape, config, shape.vector + shape.summary if shape.is_residual else 0)
        size = shape.item + shape.is_residual
        self.encoder: AttentionEncoder | OrderedEncoder = (
            OrderedEncoder(size, shape, config.history_length, config.difsr_encoder)
            if config.history_encoder == "DIFSR"
            else AttentionEncoder(size, shape.is_residual)
        )
        sizes = size + shape.summary, config.meta_hidden_size, shape.vector * shape.output
        self.meta = perceptron(*sizes, nn.ReLU(), shape.is_residual)

    def inputs(self, users: UserFeatures) -> Tensor:
        return torch.cat([users.vector, users.summary], 1)

    def _tokens(self, users: UserFeatures) -> Tensor:
        return (
            torch.cat([users.history, users.ratings[:, :, None]], 2)
            if self.shape.is_residual
            else users.history
        )

    def network(self, users: UserFeatures) -> Tensor:
        characteristic = torch.cat([self.encoder(self._tokens(users), users), users.summary], 1)
        first, activation, last = cast(tuple[nn.Linear, nn.Module, nn.Linear], self.meta)
        hidden, sizes = activation(first(characteristic)), (self.shape.vector, self.shape.output)
        # The user's matrix is last(hidden). Applying the vector first spares a product in the backward pass.
        by_unit = (users.vector @ last.weight.view(self.shape.vector, -1)).unflatten(1, (sizes[1], -1))
        output = (by_unit * hidden[:, None]).sum(2) + users.vector @ last.bias.view(sizes)
        return output / self.shape.vector**0.5 if self.shape.is_residual else output

    def attention(self, users: UserFeatures) -> Tensor | None:
        is_pooled = isinstance(self.encoder, AttentionEncoder)
        return self.encoder.weights(self._tokens(users), users) if is_pooled else None  # type: ignore[operator]

    def compiled_layers(self) -> list[nn.Linear] | None:
        if not isinstance(self.encoder, AttentionEncoder):
            return None
        return [layer for layer in (*self.encoder.score, *self.meta) if isinstance(layer, nn.Linear)]
