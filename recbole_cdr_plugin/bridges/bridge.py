"""What every bridge is: a map from a batch of source users to the target's embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.settings.bridges import BridgeConfig


@dataclass(frozen=True)
class BridgeShape:
    """The sizes of what a bridge reads and gives.

    Attributes:
        width: The number of factors. They come first in a user's vector, an item's and the output.
        vector: Of `UserFeatures.vector`.
        summary: Of `UserFeatures.summary`.
        item: Of an item in `UserFeatures.history`.
        output: Of the output.
        is_residual: Whether the linear part is solved exactly, and the network then only corrects it.
        attributes: Of the source items, if the config's `reads` has "source".
    """

    width: int
    vector: int
    summary: int
    item: int
    output: int
    is_residual: bool
    attributes: Sequence[Attribute] = ()


class Bridge(nn.Module):
    """The output is linear(inputs(users)) + network(users); a subclass defines either or both.

    The tuned recipe solves for the linear part exactly and then trains the network, which should
    start at zero (see `perceptron`), to correct it. The paper's recipe trains whatever is there.

    Args:
        shape: The sizes of what it reads and gives.
        config: The run's settings, with the fields of the class's `Config`.
        linear_inputs: The size of `inputs`, or 0 for no linear part.
    """

    kind = "bridge"
    objectives = ("rating", "ranking")
    Config = BridgeConfig
    network_scale: Tensor  # how large a correction of each output may usefully be

    def __init__(self, shape: BridgeShape, config: Any, linear_inputs: int = 0) -> None:
        super().__init__()
        self.shape, self.config = shape, config
        self.linear = nn.Linear(linear_inputs, shape.output, bias=False) if linear_inputs else None
        self.register_buffer("network_scale", torch.ones(shape.output))

    def inputs(self, users: UserFeatures) -> Tensor:
        """The linear part's. They start with `users.vector`, or with something of its layout."""
        return users.vector

    def network(self, users: UserFeatures) -> Tensor | None:
        """[users, shape.output], or None if there is no network."""
        return None

    def mapping_targets(self, users: UserFeatures, fitted: Tensor, target_share: Tensor) -> Tensor:
        """What the mapping-oriented loss wants. `target_share` is of each user's interactions."""
        return fitted

    def extra_loss(self, users: UserFeatures, targets: Tensor) -> Tensor | float:
        """Added to the loss; summed over the users."""
        return 0.0

    def attention(self, users: UserFeatures) -> Tensor | None:
        """The weight of each history item, if the bridge has such weights."""
        return None

    def compiled_layers(self) -> list[nn.Linear] | None:
        """The four layers of the paper's PTUPCDR, if that is what this is: a compiled kernel trains them."""
        return None

    def correction(self, users: UserFeatures) -> Tensor:
        output = self.network(users)
        if output is None:
            return users.factors.new_zeros(len(users), self.shape.output)
        return output * self.network_scale

    def forward(self, users: UserFeatures) -> Tensor:
        output = self.correction(users)
        return output if self.linear is None else output + self.linear(self.inputs(users))

    def network_parameters(self) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if not name.startswith("linear.")]


def perceptron(
    inputs: int, hidden: int, outputs: int, activation: nn.Module, start_at_zero: bool, bias: bool = True
) -> nn.Sequential:
    """Two linear layers with `activation` between them.

    Args:
        inputs: The size of the input.
        hidden: The number of hidden units.
        outputs: The size of the output.
        activation: Such as `nn.ReLU()`.
        start_at_zero: Whether the last layer starts at zero, as a residual network should.
        bias: Whether the last layer has one.
    """
    last = nn.Linear(hidden, outputs, bias=bias)
    if start_at_zero:
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(inputs, hidden), activation, last)
