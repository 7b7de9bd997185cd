"""Dropout that draws four decisions from each random number."""

import torch
from torch import Tensor, nn

LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """On a CPU, drawing one number per element costs more than the layer that it follows."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.p == 0 or values.device.type != "cpu":
            return super().forward(values)
        n_dropped = min(round(self.p * LEVELS), LEVELS - 1)
        words = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape)
        kept = draws.float().ge_(n_dropped - LEVELS // 2)
        return values * kept.mul_(LEVELS / (LEVELS - n_dropped))
