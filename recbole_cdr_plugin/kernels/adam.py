"""torch's Adam through its functional form, since torch.optim's classes take a second to load."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from recbole_cdr_plugin.kernels.distributed import own_share, sum_gradients

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, parameters: Iterable[nn.Parameter], learning_rate: float) -> None:
        self.parameters, self.learning_rate = list(parameters), learning_rate
        self.first = [torch.zeros_like(p) for p in self.parameters]
        self.second = [torch.zeros_like(p) for p in self.parameters]
        self.steps = [p.new_zeros(()) for p in self.parameters]

    def epoch(self, summed_loss: Callable[[Tensor], Tensor], order: np.ndarray, batch_size: int) -> float:
        """One step for each batch of `order`, shared among the processes. Returns the mean loss."""
        total, count = self.parameters[0].new_zeros(()), 0
        for batch in torch.as_tensor(order, device=total.device).split(batch_size):
            own = own_share(batch)
            loss = summed_loss(own) if len(own) else None
            self.step(None if loss is None else loss / len(batch))
            if loss is not None:
                total, count = total + loss.detach(), count + len(own)
        return total.item() / max(count, 1)

    def step(self, loss: Tensor | None) -> None:
        """`loss` is this process's part of the batch's, or None if it has no part."""
        if loss is not None:
            loss.backward(inputs=self.parameters)
        sum_gradients(self.parameters)
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        adam_update(list(self.parameters), gradients, self.first, self.second, self.steps, self.learning_rate)
        for parameter in self.parameters:
            parameter.grad = None


@torch.no_grad()
def adam_update(
    weights: list[Tensor],
    gradients: list[Tensor],
    first: list[Tensor],
    second: list[Tensor],
    steps: list[Tensor],
    learning_rate: float,
) -> None:
    """One step, in place: of the weights, their two moments and their counts of steps."""
    adam(
        weights,
        gradients,
        first,
        second,
        [],
        steps,
        fused=True,
        amsgrad=False,
        beta1=BETA1,
        beta2=BETA2,
        lr=learning_rate,
        weight_decay=0.0,
        eps=EPSILON,
        maximize=False,
    )
