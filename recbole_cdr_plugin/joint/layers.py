"""Scores, losses and small layers that several of the networks use."""

import torch
from torch import Tensor
from torch.nn import functional

LEFT_OUT = -1e9  # finite, so that an empty history gives no NaN


def inner(left: Tensor, right: Tensor) -> Tensor:
    """Inner products along the last axis. The other axes broadcast."""
    return (left * right).sum(-1)


def rows_of(vectors: Tensor, numbers: Tensor) -> Tensor:
    """vectors[numbers], with a faster gradient."""
    return vectors.index_select(0, numbers.flatten()).view(*numbers.shape, vectors.shape[1])


def cross_entropy(logits: Tensor) -> Tensor:
    """Of rows of one positive and its negatives, which together weigh as much as it does."""
    return (functional.softplus(-logits[:, 0]).mean() + functional.softplus(logits[:, 1:]).mean()) / 2


def squared_length(*vectors: Tensor) -> Tensor:
    """The sum of each argument's mean squared length."""
    return torch.stack([part.square().sum(-1).mean() for part in vectors]).sum()


def attention_weights(logits: Tensor, is_present: Tensor) -> Tensor:
    """A softmax over those present, or zeros if none is."""
    return logits.masked_fill(~is_present, LEFT_OUT).softmax(-1) * is_present


def with_a_stranger(vectors: Tensor) -> Tensor:
    """[rows, 2, width]: each row's vector and the row's before it, for a discriminator to tell apart."""
    return torch.stack([vectors, vectors.roll(1, 0)], 1)
