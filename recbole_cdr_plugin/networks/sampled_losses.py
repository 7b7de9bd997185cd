"""Cross-entropies over many classes, estimated from the batch's own classes and a sample of the rest.

Class 0 is padding and never takes part. With `n_sampled` None, or enough for all, they are exact.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def draw_classes(labels: Tensor, n_classes: int, n_sampled: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """The classes to score, how many classes each stands for, and the labels' places among them."""
    present, places = labels.unique(return_inverse=True)
    absent = torch.ones(n_classes, dtype=torch.bool, device=labels.device).index_fill_(0, present, False)
    others = absent[1:].nonzero()[:, 0] + 1
    drawn = others
    if n_sampled is not None and n_sampled < len(others):
        drawn = others[torch.randperm(len(others), device=labels.device)[:n_sampled]]
    weights = torch.ones(len(present) + len(drawn), device=labels.device)
    weights[len(present) :] = len(others) / max(len(drawn), 1)
    return torch.cat([present, drawn]), weights, places


class AttributePredictor(nn.Module):
    """A linear layer that tells from the encoder's output which values the next item has."""

    codes: Tensor

    def __init__(self, codes: Tensor, n_values: int, width: int) -> None:
        super().__init__()
        self.register_buffer("codes", codes)
        self.weight = nn.Parameter(torch.zeros(n_values, width))
        # Starting at each value's share of the items spares the encoder from learning that most are rare.
        counts = codes.flatten().bincount(minlength=n_values)
        self.bias = nn.Parameter(((counts + 1) / (len(codes) + 2)).logit(1e-6))

    def forward(self, outputs: Tensor, next_items: Tensor, n_sampled: int | None) -> Tensor:
        """Binary cross-entropy, summed over values and over the items that have the attribute."""
        codes = self.codes[next_items]
        known = codes[:, 0] > 0
        rows, slots = codes[known].nonzero(as_tuple=True)
        values, weights, places = draw_classes(codes[known][rows, slots], len(self.bias), n_sampled)
        logits = functional.linear(outputs[known], self.weight[values], self.bias[values]).float()
        truth = torch.zeros_like(logits).index_put_((rows, places), logits.new_ones(()))
        return functional.binary_cross_entropy_with_logits(logits, truth, weights, reduction="sum")
