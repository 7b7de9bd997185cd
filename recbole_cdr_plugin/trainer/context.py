"""What a routine that fits one stage is given besides its data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_plugin.solvers.adam import Adam
from recbole_cdr_plugin.solvers.distributed import own_share

Epochs = Iterator[float]  # yields each epoch's mean loss, with the weights up to date


@dataclass
class Context:
    name: str
    config: Any
    random: np.random.Generator
    on_epoch: Callable[[str, int, float, float | None], None]
    show_progress: bool
    epochs_done: int = 0

    def progress(self, steps: Any, unit: str = "epoch") -> Any:
        """A bar on a terminal, and nothing in a file or a pipe."""
        return tqdm(steps, self.name, leave=False, unit=unit, disable=None if self.show_progress else True)

    def record(self, loss: float, valid: float | None = None) -> None:
        self.on_epoch(self.name, self.epochs_done, loss, valid)
        self.epochs_done += 1

    def normal(self, *shape: int) -> Tensor:
        """Drawn on the CPU, so that every device starts from the same weights."""
        return torch.as_tensor(self.random.standard_normal(shape, np.float32), device=self.config["device"])

    def orders(self, n: int) -> Iterator[np.ndarray]:
        """A new shuffle for each epoch."""
        return (self.random.permutation(n) for _ in self.progress(range(self.config["epochs"])))

    def descend(
        self, adam: Adam, summed_loss: Callable[[Tensor], Tensor], order: np.ndarray, size: int
    ) -> float:
        """One step for each batch of `order`, shared among the processes. Returns the mean loss."""
        total, count = torch.zeros((), device=self.config["device"]), 0
        for batch in torch.as_tensor(order, device=total.device).split(size):
            own = own_share(batch)
            loss = summed_loss(own) if len(own) else None
            adam.step(None if loss is None else loss / len(batch))
            if loss is not None:
                total, count = total + loss.detach(), count + len(own)
        return total.item() / max(count, 1)
