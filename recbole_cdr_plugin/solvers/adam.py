"""torch's Adam through its functional form, since torch.optim's classes take a second to load."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from recbole_cdr_plugin.solvers.distributed import sum_gradients

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, parameters: Iterable[nn.Parameter], learning_rate: float) -> None:
        self.parameters, self.learning_rate = list(parameters), learning_rate
        self.first = [torch.zeros_like(p) for p in self.parameters]
        self.second = [torch.zeros_like(p) for p in self.parameters]
        self.steps = [p.new_zeros(()) for p in self.parameters]

    def step(self, loss: Tensor | None) -> None:
        """`loss` is this process's part of the batch's, or None if it has no part."""
        if loss is not None:
            loss.backward(inputs=self.parameters)
        sum_gradients(self.parameters)
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        with torch.no_grad():
            adam(
                list(self.parameters),
                gradients,
                self.first,
                self.second,
                [],
                self.steps,
                fused=True,
                amsgrad=False,
                beta1=BETA1,
                beta2=BETA2,
                lr=self.learning_rate,
                weight_decay=0.0,
                eps=EPSILON,
                maximize=False,
            )
        for parameter in self.parameters:
            parameter.grad = None
