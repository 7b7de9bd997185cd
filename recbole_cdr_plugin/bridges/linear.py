"""One map for everyone."""

from typing import Any

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.bridges.bridge import Bridge, BridgeShape, perceptron
from recbole_cdr_plugin.bridges.features import UserFeatures


class LinearBridge(Bridge):
    """A matrix over the user's embedding and the summary of their history: PTUPCDR's linear path alone."""

    def __init__(self, shape: BridgeShape, config: Any) -> None:
        super().__init__(shape, config, shape.vector + shape.summary)

    def inputs(self, users: UserFeatures) -> Tensor:
        return torch.cat([users.vector, users.summary], 1)


class MappingBridge(Bridge):
    """EMCDR (Man et al., IJCAI 2017): a matrix, or a perceptron (beside it, if residual)."""

    def __init__(self, shape: BridgeShape, config: Any) -> None:
        hidden = config.mapping_hidden_size
        super().__init__(shape, config, shape.vector if shape.is_residual or not hidden else 0)
        self.layers = (
            perceptron(shape.vector, hidden, shape.output, nn.Tanh(), shape.is_residual) if hidden else None
        )

    def network(self, users: UserFeatures) -> Tensor | None:
        return None if self.layers is None else self.layers(self.inputs(users))
