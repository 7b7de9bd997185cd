"""The paper's stages in compiled kernels: weights packed into Adam's state, and back after each epoch."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.paper_factors import PaperFactors
from recbole_cdr_plugin.networks.reader import Users
from recbole_cdr_plugin.networks.sides import AffineSide, AttributeSide, ScaledSide
from recbole_cdr_plugin.solvers.lazy_adam import WEIGHT, factor_epoch, machine_epoch, schedule, with_moments
from recbole_cdr_plugin.solvers.meta_kernel import meta_epoch
from recbole_cdr_plugin.trainer.context import Context, Epochs


class _Packed:
    """Weights in one state. A block's matrices stand side by side, and each block below the last."""

    def __init__(self, *blocks: Sequence[Tensor]) -> None:
        self.blocks = [[part.detach() for part in block] for block in blocks]
        self.state = with_moments(torch.cat([torch.cat(block, 1) for block in self.blocks]).numpy())

    def unpack(self) -> None:
        weights = torch.as_tensor(self.state[:, WEIGHT]).split([len(block[0]) for block in self.blocks])
        for block, rows in zip(self.blocks, weights):
            for part in block:
                part.copy_(rows[:, : part.shape[1]])
                rows = rows[:, part.shape[1] :]


def _passes(
    context: Context, users: np.ndarray, items: np.ndarray, ratings: np.ndarray, batch_size: int
) -> Iterator[tuple[Any, ...]]:
    """For each epoch, the arguments that every kernel ends with."""
    steps = ceil(len(users) / batch_size)
    table = schedule(steps * context.config["epochs"], context.config["learning_rate"])
    for epoch, order in enumerate(context.orders(len(users))):
        yield users[order], items[order], ratings[order], batch_size, epoch * steps, table


def _factor_passes(context: Context, rows: Rows) -> Iterator[tuple[Any, ...]]:
    """Items are numbered after users."""
    items = rows.columns + np.int32(rows.shape[0])
    return _passes(context, rows.owners, items, rows.values, context.config["train_batch_size"])


def factors(context: Context, model: PaperFactors, rows: Rows) -> Epochs:
    users, items = model.users, model.items
    tables, head = _Packed([users.vectors], [items.vectors]), _Packed([users.vectors[:0]])
    if isinstance(users, AffineSide):
        head = _Packed([users.layer.weight.T], [users.layer.bias[None]])
    elif isinstance(items, ScaledSide):
        head = _Packed([items.scale[None]])
    for arguments in _factor_passes(context, rows):
        loss = factor_epoch(tables.state, head.state, isinstance(users, AffineSide), *arguments)
        tables.unpack()
        head.unpack()
        yield loss


def machine(context: Context, model: PaperFactors, rows: Rows) -> Epochs:
    sides, n_ids = (model.users, model.items), sum(rows.shape)
    blocks, ids = [[side.vectors, side.bias] for side in sides], np.arange(n_ids)
    features = Rows.from_grouped(ids, ids, np.ones(n_ids), (n_ids, n_ids))
    for side, first in zip(sides, (0, rows.shape[0])):
        if isinstance(side, AttributeSide):
            blocks.append([side.attribute_vectors, side.attribute_bias])
            own = side.members
            placed = Rows.from_grouped(own.owners + first, own.columns, own.values, (n_ids, own.n_columns))
            features = features.beside(placed)
    tables, mean = _Packed(*blocks), _Packed([model.mean.view(1, 1)])
    fixed = model.width, features.starts, features.columns, features.values
    for arguments in _factor_passes(context, rows):
        loss = machine_epoch(tables.state, mean.state, *fixed, *arguments)
        tables.unpack()
        mean.unpack()
        yield loss


def meta(context: Context, layers: list[nn.Linear], users: Users, features: Tensor, rows: Rows) -> Epochs:
    parts = [p.detach().t() for layer in layers for p in layer.parameters()]
    flat = [part.reshape(1, -1).clone() for part in parts]
    packed, width = _Packed(flat), users.vector.shape[1]
    fixed = users.vector, users.items, users.lengths, users.item_table, features[:, :width]
    arrays = [tensor.contiguous().numpy() for tensor in fixed]
    ratings = rows.values - features[:, width + 1].numpy()[rows.columns]
    for arguments in _passes(context, rows.owners, rows.columns, ratings, context.config["meta_batch_size"]):
        with threadpool_limits(1, "blas"):  # the products are too small to share
            loss = meta_epoch(packed.state, layers[2].out_features, *arrays, *arguments)
        packed.unpack()
        for part, values in zip(parts, flat):
            part.copy_(values.view(part.shape))
        yield loss
