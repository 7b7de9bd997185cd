"""A bridge's losses as one quadratic per user, so that it trains on users and not on ratings."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.kernels.least_squares import conjugate_gradient

Index = Tensor | slice
# From a user's generosity or activity to the same in the target: few weights, and a strong signal.
LIGHT_PENALTY, LIGHT_DISTANCE_PENALTY = 300.0, 4.0


@dataclass(frozen=True)
class RatingLoss:
    """The summed squared error of each user's ratings at output z: [z, -1] G [z, -1]'."""

    grams: Tensor
    weights: Tensor  # each user's number of ratings

    def __call__(self, output: Tensor, index: Index = slice(None)) -> Tensor:
        extended = pad(output, (0, 1), value=-1.0)
        return (_times(extended, self.grams[index]) * extended).sum(1)

    def best_linear(self, inputs: Tensor, rest: Tensor, penalty: float, width: int, start: Tensor) -> Tensor:
        """The W that minimises the loss of inputs @ W + rest, plus a penalty on its entries."""
        penalties = torch.full_like(start, penalty)
        penalties[width:, width:] = min(penalty, LIGHT_PENALTY)
        penalties[width, width] = 1.0

        def multiply(matrix: Tensor) -> Tensor:
            return inputs.T @ _times(pad(inputs @ matrix, (0, 1)), self.grams)[:, :-1] + penalties * matrix

        right = -inputs.T @ _times(pad(rest, (0, 1), value=-1.0), self.grams)[:, :-1]
        # The inputs overlap much more than the outputs do, so each output's own system is inverted.
        strengths = self.grams.diagonal(dim1=1, dim2=2).T[:-1].contiguous()
        blocks = (
            torch.stack([inputs.T @ (inputs * own[:, None]) for own in strengths]) + penalties.T.diag_embed()
        )
        inverses = torch.linalg.inv(blocks.double()).float()
        return conjugate_gradient(
            multiply, right, lambda matrix: _times(matrix.T, inverses).T, start, steps=25
        )


def allowing_own_offsets(grams: Tensor, width: int, penalty: float) -> Tensor:
    """The same losses when each user may shift all their predictions, at a price. Changes `grams`.

    One user's errors share a part that no bridge can know. Without this, a user with a thousand
    ratings would count as a thousand witnesses of it, and the bridge would fit a few such users.
    """
    column = grams[:, width].clone()  # the item feature there is the constant 1
    return grams.baddbmm_(
        column[:, :, None], (column / (column[:, width, None] + penalty))[:, None], alpha=-1
    )


@dataclass(frozen=True)
class DistanceLoss:
    """weight * (z - target) M (z - target)'. The mapping-oriented loss, and ranking's task-oriented one."""

    targets: Tensor
    weights: Tensor
    metric: Tensor

    def __call__(self, output: Tensor, index: Index = slice(None)) -> Tensor:
        gap = output - self.targets[index]
        return ((gap @ self.metric) * gap).sum(1) * self.weights[index]

    def best_linear(self, inputs: Tensor, rest: Tensor, penalty: float, width: int, start: Tensor) -> Tensor:
        weighted = inputs * self.weights[:, None]
        gram, right = weighted.T @ inputs, weighted.T @ (self.targets - rest)
        light = torch.full_like(gram[0], penalty)
        light[width:] = min(penalty, LIGHT_DISTANCE_PENALTY)
        return torch.cat(
            [ridge(gram, right[:, :width], width, penalty), ridge(gram, right[:, width:], width, light)], 1
        )


def ridge(
    gram: Tensor, right: Tensor, width: int, penalty: float | Tensor, on_constant: float = 0.0
) -> Tensor:
    """Input number `width` is the constant."""
    penalties = torch.ones_like(gram[0]) * penalty
    penalties[width] = on_constant
    return torch.linalg.inv((gram + torch.diag(penalties)).double()).float() @ right


def _times(vectors: Tensor, matrices: Tensor) -> Tensor:
    return torch.bmm(vectors[:, None], matrices)[:, 0]
