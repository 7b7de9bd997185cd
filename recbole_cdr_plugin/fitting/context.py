"""What an estimator is given besides its data: a device, random numbers, and a place to report to."""

import logging
import time
import zlib
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from recbole_cdr_plugin.core.errors import TrainingError

logger = logging.getLogger("recbole_cdr_plugin")


def stage_seed(seed: int, name: str) -> int:
    """Each stage has a stream of its own, so that it comes out the same in every model that has it."""
    return zlib.crc32(f"{seed} {name}".encode())


@dataclass
class Context:
    """One fit's surroundings. The last three fields end up in result.json.

    Attributes:
        seed: The run's.
        device: The torch device that `use_gpu` and `gpu_id` chose.
        predicts_future: Whether the model will be asked about a later period than its data's.
        verbose: Whether each stage is logged.
        show_progress: Whether stages draw bars on a terminal.
        validate: Takes a fitted `Scorer`, and gives its `valid_metric` on validation; higher is better.
        on_record: Called with each new point of `curves`.
        on_last_epochs: Called after each epoch of the last stage, where a model can then be scored.
        shared: Fitted stages that runs of one grid have in common.
        curves: The stage, epoch, loss and validation figure of every epoch.
        seconds: By stage.
        chosen: What was settled on validation, by name.
    """

    seed: int = 0
    device: Any = "cpu"
    predicts_future: bool = False
    verbose: bool = True
    show_progress: bool = False
    validate: Callable[[Any], float] | None = None
    on_record: Callable[[dict[str, Any]], None] | None = None
    on_last_epochs: Callable[[], None] | None = None
    shared: MutableMapping[str, Any] | None = None
    curves: list[dict[str, Any]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    chosen: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def stage(self, name: str, is_last: bool = False) -> Iterator["Stage"]:
        """Time and log one step of a fit, such as "source" or "bridge"."""
        started = time.perf_counter()
        random = np.random.default_rng(stage_seed(self.seed, name))
        yield Stage(name, self, random, self.on_last_epochs if is_last else None)
        self.seconds.setdefault(name, time.perf_counter() - started)
        if self.verbose:
            logger.info(f"{name}: {time.perf_counter() - started:.1f} s")


@dataclass
class Stage:
    name: str
    context: Context
    random: np.random.Generator
    watcher: Callable[[], None] | None = None
    epochs_done: int = 0

    def progress(self, steps: Any, unit: str = "epoch") -> Any:
        """A bar on a terminal, and nothing in a file or a pipe."""
        disable = None if self.context.show_progress else True
        return tqdm(steps, self.name, leave=False, unit=unit, disable=disable)

    def record(self, loss: float, valid: float | None = None) -> None:
        """Report an epoch. A loss that is not finite raises TrainingError."""
        self.epochs_done += 1
        if not np.isfinite(loss):
            raise TrainingError(
                f"The {self.name} loss diverged in epoch {self.epochs_done}. Lower learning_rate."
            )
        point = {"stage": self.name, "epoch": self.epochs_done, "loss": loss, "valid": valid}
        self.context.curves.append(point)
        if self.context.on_record:
            self.context.on_record(point)

    def run_epochs(self, losses: Iterator[float]) -> None:
        """`losses` yields each epoch's mean loss, with the weights up to date."""
        for loss in losses:
            self.record(loss)
            if self.watcher:
                self.watcher()

    def shuffles(self, n: int, epochs: int) -> Iterator[np.ndarray]:
        return (self.random.permutation(n) for _ in self.progress(range(epochs)))
