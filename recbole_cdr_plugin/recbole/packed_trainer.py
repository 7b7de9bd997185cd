"""Training on all positions of a history at once, where RecBole has one padded row per prefix."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from recbole.utils import early_stopping
from torch import Tensor
from tqdm import tqdm

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.collectives import combined, world_size
from recbole_cdr_plugin.kernels.distributed import is_main_process, own_share, sum_gradients
from recbole_cdr_plugin.recbole.trainer import PluginTrainer
from recbole_cdr_plugin.sequential.packing import positions_within
from recbole_cdr_plugin.sequential.windows import draw_batches

STAGE = "sequence"
LEARNERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam}


class PackedTrainer(PluginTrainer):
    """AdamW with a warm-up and a cosine decay over `epochs`, for DIFSR."""

    def __init__(self, config: Any, model: Any) -> None:
        if max(config["topk"]) >= model.n_items:
            raise SettingsError(f"topk {max(config['topk'])} is more than the {model.n_items - 1} items.")
        super().__init__(config, model)
        self.rng = np.random.default_rng(config["seed"])  # the same batches in every process
        self.reduced_precision = bool(config["enable_amp"]) and has_native_bfloat16(self.device)

    def _build_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        parameters = list(self.model.parameters())
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        return LEARNERS[self.learner.lower()](groups, self.learning_rate, betas=(0.9, 0.98), fused=True)

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float], None] | None = None,
    ) -> tuple[float, dict[str, float] | None]:
        """Leaves the weights that were best on `valid_data` in the model, or else the last ones."""
        self.eval_collector.data_collect(train_data)
        self.best_valid_score = -math.inf if self.valid_metric_bigger else math.inf
        stage, best_weights, n_worse = Stage(STAGE, self.context, self.rng), None, 0
        for epoch in range(self.epochs):
            with self._timed(STAGE):
                loss = self._train_epoch(train_data, epoch, show_progress=show_progress)
            score = result = None
            if valid_data and self._validates_after(epoch) and math.isfinite(loss):
                score, result = self._validate(valid_data)
            stage.record(loss, score)
            if verbose:
                valid = "" if score is None else f", valid {self.valid_metric} {score:.4f}"
                self.logger.info(f"Epoch {epoch + 1} of {self.epochs}: loss {loss:.4f}{valid}")
            if score is None:
                continue
            self.best_valid_score, n_worse, stop, improved = early_stopping(
                score, self.best_valid_score, n_worse, self.stopping_step, self.valid_metric_bigger
            )
            if improved:
                self.best_valid_result, best_weights = result, deepcopy(self.model.state_dict())
            if callback_fn:
                callback_fn(epoch, score)
            if stop:
                break
        if best_weights:
            self.model.load_state_dict(best_weights)
        self.model.eval()
        if saved:
            self.save_checkpoint()
        return self.best_valid_score, self.best_valid_result

    def _validates_after(self, epoch: int) -> bool:
        return self.eval_step > 0 and ((epoch + 1) % self.eval_step == 0 or epoch + 1 == self.epochs)

    def _validate(self, valid_data: Any) -> list[Any]:
        """The score and all metrics, from the main process, so that all stop at the same epoch."""
        with self._timed("validation"):
            outcome = list(self._valid_epoch(valid_data)) if is_main_process() else [None, None]
            if world_size() > 1:
                dist.broadcast_object_list(outcome)
        return outcome

    def _train_epoch(
        self, train_data: Any, epoch_idx: int, loss_func: None = None, show_progress: bool = False
    ) -> float:
        """The mean loss per target."""
        places = train_data._dataset.target_places()
        history = torch.from_numpy(train_data._dataset.sequences()[1]).to(self.device)
        batches = draw_batches(places, self.model.max_seq_length, self.config["train_batch_size"], self.rng)
        self.model.train()
        total = torch.zeros((), device=self.device)
        bar = tqdm(batches, f"Epoch {epoch_idx + 1}", leave=False, disable=None if show_progress else True)
        for step, windows in enumerate(bar):
            progress = (epoch_idx + (step + 0.5) / len(batches)) / self.epochs
            for group in self.optimizer.param_groups:
                group["lr"] = self.learning_rate * rate_factor(progress, self.config["warmup_ratio"])
            total += self._train_step(history, windows)
        return combined(total).item() / len(places)

    def _train_step(self, history: Tensor, windows: Tensor) -> Tensor:
        """Returns the summed loss of this process's share."""
        self.optimizer.zero_grad()
        loss = torch.zeros((), device=self.device)
        firsts, lengths = own_share(windows).to(self.device).T
        if len(lengths):
            places = firsts.repeat_interleave(lengths) + positions_within(lengths)
            with torch.autocast(self.device.type, torch.bfloat16, self.reduced_precision):
                loss = self.model.network.sequence_loss(history[places - 1], history[places], lengths)
            (loss / int(windows[:, 1].sum())).backward()
        sum_gradients(self.model.parameters())
        if self.clip_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), **self.clip_grad_norm)
        self.optimizer.step()
        return loss.detach()

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.context.seconds[name] = self.context.seconds.get(name, 0.0) + time.perf_counter() - start


def rate_factor(progress: float, warmup_ratio: float) -> float:
    """Rises in a line to 1 over the warm-up, then falls along a cosine to 0 at progress 1."""
    if progress < warmup_ratio:
        return progress / warmup_ratio
    return (1 + math.cos(math.pi * (progress - warmup_ratio) / (1 - warmup_ratio))) / 2


def has_native_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, which is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    probes = ("_is_amx_tile_supported", "_is_avx512_bf16_supported")  # private, so they may be absent
    return any(getattr(torch.cpu, name, bool)() for name in probes)
