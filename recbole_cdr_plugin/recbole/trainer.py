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

from recbole_cdr_plugin.core.files import replacing
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.kernels.distributed import copy_from_main, is_main_process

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
    """After `fit` the model in memory is the chosen one; a checkpoint is only for RecBole's loaders."""

    def __init__(self, config: Any, model: Any) -> None:
        with redirected_output(config):
            super().__init__(config, model)
        # RecBole's name is the same for two runs that start in one second.
        self.saved_model_file: str = (
            self.saved_model_file.removesuffix(".pth") + f"-{uuid.uuid4().hex[:8]}.pth"
        )
        self.logger = logging.getLogger("recbole_cdr_plugin")
        self.context = Context(config["seed"], config["device"], on_record=self._record)
        copy_from_main(model)

    def _build_optimizer(self, **options: Any) -> Any:
        """Subclasses build theirs in `fit`; torch.optim takes a second to load."""
        return None

    def _record(self, point: dict[str, Any]) -> None:
        stage, epoch, loss, valid = point.values()
        self.tensorboard.add_scalar(f"{stage}/loss", loss, epoch - 1)
        self.wandblogger.log_metrics(
            {f"{stage}_loss": loss, "train_step": len(self.context.curves)}, head="train"
        )
        if valid is not None:
            self.tensorboard.add_scalar(f"{stage}/valid", valid, epoch - 1)
        self.logger.debug(
            f"{stage} epoch {epoch}: loss {loss:.4f}" + ("" if valid is None else f", valid {valid:.4f}")
        )

    def save_checkpoint(self) -> None:
        """In RecBole's format, for its `load_data_and_model`."""
        if is_main_process():
            state = {
                "config": self.config,
                "state_dict": self.model.state_dict(),
                "other_parameter": self.model.other_parameter(),
            }
            with replacing(Path(self.saved_model_file)) as partial:
                torch.save(state, partial, pickle_protocol=4)

    def load_checkpoint(self, file: Any) -> None:
        checkpoint = trainer.torch.load(file, map_location=self.device)
        self.model.load_state_dict(checkpoint["state_dict"])
        self.model.load_other_parameter(checkpoint["other_parameter"])

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: Any = None,
        show_progress: bool = False,
    ) -> Any:
        result = super().evaluate(eval_data, bool(load_best_model and model_file), model_file)
        return result and {name: float(value) for name, value in result.items()}
