"""The paper's bridge stage: dense Adam on shuffled batches, on one CPU in a compiled kernel."""

from collections.abc import Callable, Iterator

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.bridges.fit import BridgeFit
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels import packing
from recbole_cdr_plugin.kernels.adam import Adam
from recbole_cdr_plugin.kernels.meta_kernel import meta_epoch


class PaperFit(BridgeFit):
    def fit(self, train: Histories, valid: HeldOut | None, direct: Tensor, stage: Stage) -> None:
        shared = train.shared()
        with torch.no_grad():
            users, items = self.features(shared), self.target.item_vectors()
        layers = self.bridge.compiled_layers()
        if self.config.bridge_loss == "mapping":
            stage.run_epochs(self._mapping_epochs(users, self.mapping_targets(shared, users), stage))
        elif layers and packing.can_compile(items):
            stage.run_epochs(self._compiled_epochs(layers, users, items, shared.target, stage))
        else:
            stage.run_epochs(self._task_epochs(users, items, shared.target, stage))

    def _mapping_epochs(self, users: UserFeatures, targets: Tensor, stage: Stage) -> Iterator[float]:
        def distance(batch: Tensor) -> Tensor:
            gaps = (self.bridge(users[batch]) - targets[batch]).square().mean(1).sum()
            return gaps + self.bridge.extra_loss(users[batch], targets[batch])

        return self._autograd(distance, len(users), self.config.mapping_batch_size, stage)

    def _task_epochs(
        self, users: UserFeatures, items: Tensor, rated: Interactions, stage: Stage
    ) -> Iterator[float]:
        rows, columns, ratings = map(self.target.tensor, (rated.users, rated.items, rated.values))

        def squared_error(batch: Tensor) -> Tensor:
            vectors = self.target.user_vectors(self.target.decode(self.bridge(users[rows[batch]])))
            return ((vectors * items[columns[batch]]).sum(1) - ratings[batch]).square().sum()

        return self._autograd(squared_error, len(rated), self.config.meta_batch_size, stage)

    def _autograd(
        self, loss: Callable[[Tensor], Tensor], n: int, batch_size: int, stage: Stage
    ) -> Iterator[float]:
        adam = Adam(self.bridge.parameters(), self.config.learning_rate)
        for order in stage.shuffles(n, self.config.epochs):
            self.bridge.train()
            yield adam.epoch(loss, order, batch_size)

    def _compiled_epochs(
        self, layers: list[nn.Linear], users: UserFeatures, items: Tensor, rated: Interactions, stage: Stage
    ) -> Iterator[float]:
        config = self.config
        parameters = [parameter.detach().t() for layer in layers for parameter in layer.parameters()]
        flat = [parameter.reshape(1, -1).clone() for parameter in parameters]
        packed = packing.PackedWeights(flat)
        fixed = users.factors, users.items, users.lengths, users.item_table, items[:, : self.target.width]
        arrays = [tensor.contiguous().numpy() for tensor in fixed]
        baseline = (items @ self.target.user_vectors(self.target.baseline())[0]).numpy()
        columns = rated.users, rated.items, rated.values - baseline[rated.items]
        shuffles = stage.shuffles(len(rated), config.epochs)
        schedule = config.epochs, config.meta_batch_size, config.learning_rate
        for arguments in packing.epoch_arguments(columns, shuffles, *schedule):
            with threadpool_limits(1, "blas"):  # the products are too small to share
                loss = meta_epoch(packed.state, layers[2].out_features, *arrays, *arguments)
            packed.unpack()
            for parameter, values in zip(parameters, flat):
                parameter.copy_(values.view(parameter.shape))
            yield loss
