"""How an encoder's output and an item's vector become two vectors whose inner product is the score."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Adam's steps have one size everywhere, so this makes offsets learn more slowly than shared vectors.
OFFSET_SCALE = 0.5


class InnerProductScores(nn.Module):
    """The paper's: an item has one vector, as input and as candidate."""

    def queries(self, outputs: Tensor) -> Tensor:
        return outputs

    def candidates(self, vectors: Tensor, items: Tensor) -> Tensor:
        return vectors


class CosineScores(nn.Module):
    """A cosine over a temperature, plus an item bias. Bounded scores overfit rare items less.

    A candidate adds an offset to its input vector, or the history's own items would score highest.
    """

    def __init__(self, n_items: int, width: int, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.offsets = nn.Parameter(torch.zeros(n_items, width))
        self.bias = nn.Parameter(torch.zeros(n_items))

    def queries(self, outputs: Tensor) -> Tensor:
        return functional.pad(functional.normalize(outputs) / self.temperature, (0, 1), value=1.0)

    def candidates(self, vectors: Tensor, items: Tensor) -> Tensor:
        directions = functional.normalize(vectors + OFFSET_SCALE * self.offsets.index_select(0, items))
        return torch.cat([directions, self.bias[items, None]], 1)
