"""Cross-entropies over many classes, estimated from the batch's own classes and a sample of the rest.

Class 0 is padding and never takes part. With `n_sampled` None, or enough for all, they are exact.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.sequential.packing import positions_within

LOOKAHEAD = 3  # labels after the next one that can share in a position's target
ITEMS_PER_SAMPLED_VALUE = 4  # the predictors' loss is auxiliary, so it can bear a smaller sample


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


def lookahead_cross_entropy(logits: Tensor, labels: Tensor, lengths: Tensor, decay: float) -> Tensor:
    """Summed over sequences' positions. The label k positions on has a share of decay ** k in a target."""
    steps = torch.arange(LOOKAHEAD + 1, device=labels.device)
    n_left = lengths.repeat_interleave(lengths) - positions_within(lengths)
    shares = functional.normalize((steps < n_left[:, None]) * float(decay) ** steps, p=1)
    coming = functional.pad(labels, (0, LOOKAHEAD)).unfold(0, len(steps), 1)
    return -(logits.float().log_softmax(1).gather(1, coming) * shares).sum()


class AttributePredictor(nn.Module):
    """A linear layer that tells from the encoder's output which values the next item has."""

    codes: Tensor

    def __init__(self, attribute: Attribute, width: int) -> None:
        super().__init__()
        self.register_buffer("codes", torch.tensor(attribute.codes))
        self.weight = nn.Parameter(torch.zeros(attribute.size, width))
        # Starting at each value's share of the items spares the encoder from learning that most are rare.
        counts = self.codes.flatten().bincount(minlength=attribute.size)
        self.bias = nn.Parameter(((counts + 1) / (len(self.codes) + 2)).logit(1e-6))

    def forward(self, outputs: Tensor, next_items: Tensor, n_sampled_items: int | None) -> Tensor:
        """Binary cross-entropy, summed over values and over the items that have the attribute."""
        codes = self.codes[next_items]
        known = codes[:, 0] > 0
        rows, slots = codes[known].nonzero(as_tuple=True)
        n_sampled = n_sampled_items and math.ceil(n_sampled_items / ITEMS_PER_SAMPLED_VALUE)
        values, weights, places = draw_classes(codes[known][rows, slots], len(self.bias), n_sampled)
        logits = functional.linear(outputs[known], self.weight[values], self.bias[values]).float()
        truth = torch.zeros_like(logits).index_put_((rows, places), logits.new_ones(()))
        return functional.binary_cross_entropy_with_logits(logits, truth, weights, reduction="sum")
