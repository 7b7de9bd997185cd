"""What the plugin's trainers change in RecBole's Trainer, whatever the model."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from recbole.trainer import Trainer, trainer
from torch.utils.tensorboard import SummaryWriter

from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.core.files import replacing
from recbole_cdr_plugin.solvers.distributed import copy_from_main, is_main_process

_building = threading.Lock()


class _NoBoard:
    def __getattr__(self, name: str) -> Any:
        return lambda *arguments, **options: None


@contextmanager
def redirected_output(config: Any) -> Iterator[None]:
    """While a Trainer is built: follow `tensorboard_dir`, and make no folder that may stay empty."""
    with _building:
        stock_board, stock_folder, folder = (
            trainer.get_tensorboard,
            trainer.ensure_dir,
            config["tensorboard_dir"],
        )
        if folder is False or not is_main_process():
            trainer.get_tensorboard = lambda logger: _NoBoard()
        elif folder:
            trainer.get_tensorboard = lambda logger: SummaryWriter(folder)
        trainer.ensure_dir = lambda path: None
        try:
            yield
        finally:
            trainer.get_tensorboard, trainer.ensure_dir = stock_board, stock_folder


class PluginTrainer(Trainer):
    """After `fit` the model in memory is the chosen one; a checkpoint is only for RecBole's loaders.

    `curves` holds one record per epoch: stage, epoch, loss, and valid where there is a score.
    """

    def __init__(self, config: Any, model: Any) -> None:
        with redirected_output(config):
            super().__init__(config, model)
        # RecBole's name is the same for two runs that start in one second.
        self.saved_model_file: str = (
            self.saved_model_file.removesuffix(".pth") + f"-{uuid.uuid4().hex[:8]}.pth"
        )
        self.logger = logging.getLogger("recbole_cdr_plugin")
        self.curves: list[dict[str, Any]] = []
        self.seconds: dict[str, float] = {}
        copy_from_main(model)

    def _build_optimizer(self, **options: Any) -> Any:
        """Subclasses build theirs in `fit`; torch.optim takes a second to load."""
        return None

    def record_epoch(self, stage: str, epoch: int, loss: float, valid: float | None = None) -> None:
        if not torch.tensor(loss).isfinite():
            raise TrainingError(f"The {stage} loss diverged in epoch {epoch + 1}. Lower learning_rate.")
        self.curves.append({"stage": stage, "epoch": epoch + 1, "loss": loss, "valid": valid})
        self.tensorboard.add_scalar(f"{stage}/loss", loss, epoch)
        self.wandblogger.log_metrics({f"{stage}_loss": loss, "train_step": len(self.curves)}, head="train")
        if valid is not None:
            self.tensorboard.add_scalar(f"{stage}/valid", valid, epoch)
        score = "" if valid is None else f", valid {valid:.4f}"
        self.logger.debug(f"{stage} epoch {epoch + 1}: loss {loss:.4f}{score}")

    def save_checkpoint(self) -> None:
        """In RecBole's format, for its `load_data_and_model`."""
        if is_main_process():
            state = {"config": self.config, "state_dict": self.model.state_dict(), "other_parameter": {}}
            with replacing(Path(self.saved_model_file)) as partial:
                torch.save(state, partial, pickle_protocol=4)

    def load_checkpoint(self, file: Any) -> None:
        self.model.load_state_dict(trainer.torch.load(file, map_location=self.device)["state_dict"])

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: Any = None,
        show_progress: bool = False,
    ) -> Any:
        result = super().evaluate(eval_data, bool(load_best_model and model_file), model_file)
        return result and {name: float(value) for name, value in result.items()}
