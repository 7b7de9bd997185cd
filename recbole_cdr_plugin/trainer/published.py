"""The paper's stages: dense Adam on shuffled batches. One CPU process runs them in compiled kernels."""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.paper_factors import PaperFactors
from recbole_cdr_plugin.networks.reader import Users
from recbole_cdr_plugin.networks.sides import AffineSide, ScaledSide
from recbole_cdr_plugin.solvers import lazy_adam
from recbole_cdr_plugin.solvers.adam import Adam
from recbole_cdr_plugin.solvers.distributed import is_distributed
from recbole_cdr_plugin.solvers.meta_kernel import meta_epoch
from recbole_cdr_plugin.trainer.context import Context

Epochs = Iterator[float]  # yields each epoch's mean loss, with the weights up to date


def can_compile(context: Context) -> bool:
    return context.config["device"].type == "cpu" and not is_distributed()


def factor_epochs(context: Context, factors: PaperFactors, rows: Rows) -> Epochs:
    with torch.no_grad():
        factors.users.vectors.copy_(context.normal(*factors.users.vectors.shape))
        seen = np.flatnonzero(rows.column_counts)  # so that items of test users alone move no draw
        factors.items.vectors[seen] = context.normal(len(seen), factors.width)
        factors.note_rows(rows)
    is_fm = factors.mean.requires_grad
    for loss in (_lazy_factors if can_compile(context) and not is_fm else _plain_factors)(
        context, factors, rows
    ):
        with torch.no_grad():
            factors.note_rows(rows)
        factors.changed()
        yield loss


def bridge_epochs(context: Context, model: BridgedModel, cohort: Cohort) -> Epochs:
    """`cohort` holds the training users of both domains."""
    bridge, rows = model.bridge, cohort.target
    with torch.no_grad():
        users, features = model.read(cohort), model.target.features()
    if context.config["bridge_loss"] == "mapping":
        aims = model.mapping_aims(cohort, users)

        def distance(index: Tensor) -> Tensor:
            gaps = (bridge(users[index]) - aims[index]).square().mean(1).sum()
            return gaps + bridge.extra_loss(users[index], aims[index])

        return _autograd(context, bridge, distance, len(users), context.config["mapping_batch_size"])
    if can_compile(context) and (layers := bridge.published_layers()):
        return _compiled_meta(context, layers, users, features, rows)
    owners, items, ratings = _tensors(context, rows)

    def error(index: Tensor) -> Tensor:
        profiles = model.target.from_bridge(bridge(users[owners[index]]))
        return ((profiles * features[items[index]]).sum(1) - ratings[index]).square().sum()

    return _autograd(context, bridge, error, len(rows), context.config["meta_batch_size"])


def _tensors(context: Context, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
    owners, items, ratings = (
        torch.tensor(a, device=context.config["device"]) for a in (rows.owners, rows.columns, rows.values)
    )
    return owners.long(), items.long(), ratings


def _orders(context: Context, n: int) -> Iterator[np.ndarray]:
    return (context.random.permutation(n) for _ in context.progress(range(context.config["epochs"])))


def _autograd(
    context: Context, module: nn.Module, summed_loss: Callable[[Tensor], Tensor], n: int, size: int
) -> Epochs:
    adam = Adam([p for p in module.parameters() if p.requires_grad], context.config["learning_rate"])
    for order in _orders(context, n):
        module.train()
        yield context.descend(adam, summed_loss, order, size)


def _plain_factors(context: Context, factors: PaperFactors, rows: Rows) -> Epochs:
    users, items, ratings = _tensors(context, rows)

    def error(index: Tensor) -> Tensor:
        scores = (factors.profiles(users[index]) * factors.features(items[index])).sum(1)
        return (scores - ratings[index]).square().sum()

    return _autograd(context, factors, error, len(rows), context.config["train_batch_size"])


def _lazy_factors(context: Context, factors: PaperFactors, rows: Rows) -> Epochs:
    users, items, width = factors.users, factors.items, factors.width
    tables = [users.vectors.detach(), items.vectors.detach()]
    heads = [tables[0][:0]]
    if isinstance(users, AffineSide):
        heads = [users.layer.weight.detach().T, users.layer.bias.detach()[None]]
    elif isinstance(items, ScaledSide):
        heads = [items.scale.detach()[None]]
    state, head = (lazy_adam.with_moments(torch.cat(parts).numpy()) for parts in (tables, heads))
    size = context.config["train_batch_size"]
    steps = ceil(len(rows) / size)
    table = lazy_adam.schedule(steps * context.config["epochs"], context.config["learning_rate"])
    for epoch, order in enumerate(_orders(context, len(rows))):
        shuffled = rows.owners[order], rows.columns[order] + np.int32(len(tables[0])), rows.values[order]
        loss = lazy_adam.factor_epoch(
            state, head, isinstance(users, AffineSide), *shuffled, size, epoch * steps, table
        )
        for parts, trained in (tables, state), (heads, head):
            _copy_rows(torch.as_tensor(trained[:, lazy_adam.WEIGHT, :width]), parts)
        yield loss


def _compiled_meta(
    context: Context, layers: list[nn.Linear], users: Users, features: Tensor, rows: Rows
) -> Epochs:
    parts = [p.detach().T if p.ndim == 2 else p.detach() for layer in layers for p in layer.parameters()]
    state = lazy_adam.with_moments(torch.cat([part.flatten() for part in parts]).numpy()[None])
    width, size = users.vector.shape[1], context.config["meta_batch_size"]
    steps = ceil(len(rows) / size)
    table = lazy_adam.schedule(steps * context.config["epochs"], context.config["learning_rate"])
    fixed = users.vector, users.items, users.lengths, users.item_table, features[:, :width]
    arrays = [tensor.contiguous().numpy() for tensor in fixed]
    ratings = rows.values - features[:, width + 1].numpy()[rows.columns]
    for epoch, order in enumerate(_orders(context, len(rows))):
        shuffled = rows.owners[order], rows.columns[order], ratings[order]
        with threadpool_limits(1, "blas"):  # the products are too small to share
            loss = meta_epoch(state, layers[2].out_features, *arrays, *shuffled, size, epoch * steps, table)
        trained = torch.as_tensor(state[0, lazy_adam.WEIGHT])
        for part, values in zip(
            parts, trained[: sum(p.numel() for p in parts)].split([p.numel() for p in parts])
        ):
            part.copy_(values.view(part.shape))
        yield loss


def _copy_rows(stacked: Tensor, parts: list[Tensor]) -> None:
    for part, values in zip(parts, stacked.split([len(part) for part in parts])):
        part.copy_(values)
