"""What every bridge is: a map from a batch of source users to the target domain's profiles."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.attributes import Attribute
from recbole_cdr_plugin.networks.reader import Users


@dataclass(frozen=True)
class BridgeShape:
    width: int  # factors; they come first in a user's vector, an item's vector and the output
    vector: int
    summary: int
    item: int
    output: int
    tuned: bool
    attributes: list[Attribute]  # of the source items


class Bridge(nn.Module):
    """The output is linear(features(users)) + network(users); a subclass defines either or both.

    The tuned recipe solves for the linear part exactly and then trains the network, which should
    start at zero (see `perceptron`), to correct it. The paper's recipe trains whatever is there.
    """

    reach: Tensor  # how large a correction of each output may usefully be

    def __init__(self, shape: BridgeShape, linear_inputs: int = 0) -> None:
        super().__init__()
        self.shape = shape
        self.linear = nn.Linear(linear_inputs, shape.output, bias=False) if linear_inputs else None
        self.register_buffer("reach", torch.ones(shape.output))

    def features(self, users: Users) -> Tensor:
        """The linear part's inputs. They start with `users.vector`, or with something of its layout."""
        return users.vector

    def network(self, users: Users) -> Tensor | None:
        return None

    def aims(self, users: Users, fitted: Tensor, source_counts: Tensor, target_counts: Tensor) -> Tensor:
        """What the mapping-oriented loss pulls the output towards."""
        return fitted

    def extra_loss(self, users: Users, aims: Tensor) -> Tensor | float:
        """Added to the mapping-oriented loss; summed over the users."""
        return 0.0

    def attention(self, users: Users) -> Tensor | None:
        """The weight of each history item, if the bridge has such weights."""
        return None

    def published_layers(self) -> list[nn.Linear] | None:
        """The four layers of the paper's PTUPCDR, if that is what this is: a compiled kernel trains them."""
        return None

    def correction(self, users: Users) -> Tensor:
        output = self.network(users)
        return (
            users.vector.new_zeros(len(users), self.shape.output) if output is None else output * self.reach
        )

    def forward(self, users: Users) -> Tensor:
        output = self.correction(users)
        return output if self.linear is None else output + self.linear(self.features(users))

    def network_parameters(self) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if not name.startswith("linear.")]


def perceptron(
    inputs: int, hidden: int, outputs: int, activation: nn.Module, start_at_zero: bool, bias: bool = True
) -> nn.Sequential:
    last = nn.Linear(hidden, outputs, bias=bias)
    for parameter in last.parameters() if start_at_zero else []:
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(inputs, hidden), activation, last)


class MappingBridge(Bridge):
    """One map for everyone: a matrix, or with `hidden` units a perceptron (beside it, when tuned)."""

    def __init__(self, shape: BridgeShape, hidden: int) -> None:
        super().__init__(shape, shape.vector if shape.tuned or not hidden else 0)
        self.layers = (
            perceptron(shape.vector, hidden, shape.output, nn.Tanh(), shape.tuned) if hidden else None
        )

    def network(self, users: Users) -> Tensor | None:
        return None if self.layers is None else self.layers(self.features(users))
