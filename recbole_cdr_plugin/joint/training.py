"""The training loop of every joint network."""

import math
from collections.abc import Callable

import torch

from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.joint.batches import Batches
from recbole_cdr_plugin.joint.network import Network
from recbole_cdr_plugin.joint.tables import RowAdam, Table
from recbole_cdr_plugin.kernels.adam import Adam
from recbole_cdr_plugin.kernels.collectives import combined
from recbole_cdr_plugin.kernels.distributed import agreed

LEAST_PATIENCE = 100  # in steps: on little data a few epochs change next to nothing


class Trainer:
    """Every process draws the same batches, takes its share of each, and goes by the first's validation."""

    def __init__(self, network: Network, stage: Stage) -> None:
        self.network, self.stage, self.config = network, stage, network.config
        self.batches = Batches(network.domains, network.trained_on, self.config, stage.random)
        rate, parameters = self.config.learning_rate, list(network.parameters())
        self.dense = Adam(parameters, rate) if parameters else None
        self.tables = [RowAdam(part, rate) for part in network.modules() if isinstance(part, Table)]

    def train(self, epochs: int) -> None:
        for _ in self.stage.progress(range(epochs)):
            self.stage.record(self._epoch())

    def train_to_best(self, validate: Callable[[], float]) -> int:
        """Stop early, and go back to the weights of the best validation. Returns their epoch."""
        config, best_score, best_epoch, best_state = self.config, -math.inf, 0, {}
        patience = max(config.eval_step * (config.stopping_step + 1), LEAST_PATIENCE / self.batches.n_steps)
        for epoch in self.stage.progress(range(1, config.epochs + 1)):
            loss = self._epoch()
            is_due = epoch % config.eval_step == 0 or epoch == config.epochs
            score = agreed(validate()) if is_due and math.isfinite(loss) else None
            self.stage.record(loss, score)
            if score is not None and score > best_score:
                best_score, best_epoch = score, epoch
                best_state = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
            if score is not None and epoch - best_epoch >= patience:
                break
        self.network.load_state_dict(best_state)
        return best_epoch

    def _epoch(self) -> float:
        self.network.train()
        losses = []
        for batches, share in self.batches.epoch():
            loss = torch.zeros((), device=self.batches.device)
            if share:
                loss = share * self.network.loss(batches)
                loss.backward()
            losses.append(loss.detach())
            if self.dense:
                self.dense.step(None)
            for table in self.tables:
                table.step()
        self.network.eval()
        return combined(torch.stack(losses).mean()).item()
