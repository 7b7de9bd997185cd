"""The paper's stages: dense Adam on shuffled batches. One CPU process runs them in compiled kernels."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.paper_factors import PaperFactors
from recbole_cdr_plugin.solvers.adam import Adam
from recbole_cdr_plugin.solvers.distributed import is_distributed
from recbole_cdr_plugin.trainer import compiled_epochs
from recbole_cdr_plugin.trainer.context import Context, Epochs


def can_compile(context: Context) -> bool:
    return context.config["device"].type == "cpu" and not is_distributed()


def factor_epochs(context: Context, factors: PaperFactors, rows: Rows) -> Epochs:
    with torch.no_grad():
        factors.users.vectors.copy_(context.normal(*factors.users.vectors.shape))
        seen = np.flatnonzero(rows.column_counts)  # so that items of test users alone move no draw
        factors.items.vectors[seen] = context.normal(len(seen), factors.width)
        factors.note_rows(rows)
    compiled = compiled_epochs.machine if factors.mean.requires_grad else compiled_epochs.factors
    for loss in (compiled if can_compile(context) else _plain_factors)(context, factors, rows):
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
        return compiled_epochs.meta(context, layers, users, features, rows)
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


def _autograd(
    context: Context, module: nn.Module, summed_loss: Callable[[Tensor], Tensor], n: int, size: int
) -> Epochs:
    adam = Adam([p for p in module.parameters() if p.requires_grad], context.config["learning_rate"])
    for order in context.orders(n):
        module.train()
        yield context.descend(adam, summed_loss, order, size)


def _plain_factors(context: Context, factors: PaperFactors, rows: Rows) -> Epochs:
    users, items, ratings = _tensors(context, rows)

    def error(index: Tensor) -> Tensor:
        scores = (factors.profiles(users[index]) * factors.features(items[index])).sum(1)
        return (scores - ratings[index]).square().sum()

    return _autograd(context, factors, error, len(rows), context.config["train_batch_size"])
