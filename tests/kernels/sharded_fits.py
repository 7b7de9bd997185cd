"""Fits that processes share. Under torchrun, each process saves what it got."""

import sys

import numpy as np
import torch.distributed as dist

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank.factors import fit_factors
from recbole_cdr_plugin.crossrank.neighbours import fit_neighbours
from recbole_cdr_plugin.crossrank.rows import Layout
from recbole_cdr_plugin.crossrank.trends import fit_trends
from recbole_cdr_plugin.kernels.collectives import gathered
from recbole_cdr_plugin.kernels.sharding import Shard

# With two users, some process owns none.
SIZES = {"usual": (300, 40), "tiny": (2, 5)}


def domain(rng, shape):
    users, items = (rng.random(shape) < 0.3).nonzero()
    values, times = rng.integers(1, 6, len(users)), rng.random(len(users))
    return Interactions.from_entries(users, items, values, shape, times)


def fitted(n_users, n_items):
    rng = np.random.default_rng(0)
    source, target = (domain(rng, (n_users, n_items)) for _ in range(2))
    columns = n_items + np.arange(n_items, dtype=np.int32)
    layout = Layout(columns, n_items, np.linspace(0, 1, 100), np.full(n_items, 3, np.float32), 3.0)
    shard = layout.shard(Histories(np.arange(n_users), source, target))
    by_item = Shard.of(target).transposed.own
    return {
        "own_rows": np.array([len(shard.rows.columns), len(shard.by_column.rows)]),
        "users_by_item": gathered(by_item.items),
        "values_by_item": gathered(by_item.values),
        "factors": fit_factors(shard, 30 * shard.rows.strengths, 8, 3, rng).embeddings,
        "similarities": fit_neighbours(shard, 10, window=20).similarities,
        "trends": fit_trends(shard).features,
    }


if __name__ == "__main__":
    dist.init_process_group("gloo")
    for name, size in SIZES.items():
        np.savez(f"{sys.argv[1]}/{name}{dist.get_rank()}.npz", **fitted(*size))
    dist.destroy_process_group()
