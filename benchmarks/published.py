"""The headline ratio: the published PTUPCDR procedure against the whole `cdr train` command.

    python benchmarks/published.py [task1|task2] [--seed N]

The procedure is written here in plain PyTorch: tables over all ids, dense Adam and a DataLoader. Each stage
is timed for a few hundred steps and scaled to its ten epochs. Its loading and testing are not counted.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from shapes import SHAPES, Shape, write_files
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

import recbole_cdr_plugin as cdr

WIDTH, META_WIDTH, HISTORY_LENGTH, EPOCHS, BETA = 10, 50, 20, 10, 0.2
BATCH_SIZES = {"task1": (256, 128), "task2": (512, 512)}  # for the factors and for the bridge
IDLE_STEPS, TIMED_STEPS = 20, 300


class Published(nn.Module):
    def __init__(self, n_users: int, n_items: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList([nn.Embedding(n_users, WIDTH), nn.Embedding(n_items, WIDTH)])
        self.attention = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1, bias=False))
        self.meta = nn.Sequential(nn.Linear(WIDTH, META_WIDTH), nn.ReLU(), nn.Linear(META_WIDTH, WIDTH**2))

    def by_factors(self, users: Tensor, items: Tensor) -> Tensor:
        return torch.linalg.vecdot(self.tables[0](users), self.tables[1](items[:, 0]))

    def by_bridge(self, users: Tensor, items: Tensor) -> Tensor:
        """The first item is the target's, and the others are the history."""
        wanted, history = self.tables[1](items).split([1, HISTORY_LENGTH], 1)
        characteristic = (self.attention(history).softmax(1).mT @ history)[:, 0]
        bridged = self.tables[0](users)[:, None] @ self.meta(characteristic).unflatten(1, (WIDTH, WIDTH))
        return torch.linalg.vecdot(bridged, wanted)[:, 0]

    def seconds(self, predict: Callable[..., Tensor], n_rows: int, n_items: int, batch_size: int) -> float:
        """Of a stage that trains the parameters which are not frozen."""
        users = torch.randint(self.tables[0].num_embeddings, (n_rows,))
        items = torch.randint(self.tables[1].num_embeddings, (n_rows, n_items))
        batches = DataLoader(
            TensorDataset(users, items, 1 + 4 * torch.rand(n_rows)), batch_size, shuffle=True
        )
        adam, ends = torch.optim.Adam(self.parameters(), lr=0.01), []
        for _, (*ids, ratings) in zip(range(IDLE_STEPS + TIMED_STEPS), batches):
            adam.zero_grad()
            (predict(*ids) - ratings).square().mean().backward()
            adam.step()
            ends.append(time.perf_counter())
        return (ends[-1] - ends[IDLE_STEPS]) / len(ends[IDLE_STEPS + 1 :]) * len(batches) * EPOCHS


def published_seconds(shape: Shape, n_shared_rows: int, batch_sizes: tuple[int, int]) -> float:
    model = Published(shape.source[0] + shape.target[0] - shape.shared, shape.source[1] + shape.target[1])
    n_held_out = round(BETA * n_shared_rows)
    stages = (shape.source[2], shape.target[2] - n_held_out)
    seconds = sum(model.seconds(model.by_factors, n_rows, 1, batch_sizes[0]) for n_rows in stages)
    model.tables.requires_grad_(False)
    return seconds + model.seconds(
        model.by_bridge, n_shared_rows - n_held_out, 1 + HISTORY_LENGTH, batch_sizes[1]
    )


def our_seconds(folder: Path, recipe: str) -> float:
    """The second of two runs, so that the kernels are compiled."""
    settings = {"source_domain": "source", "target_domain": "target", "recipe": recipe, "use_gpu": False}
    command = [sys.executable, "-m", "recbole_cdr_plugin", "train", "--model=PTUPCDR"]
    for _ in range(2):
        start = time.perf_counter()
        words = [f"--{key}={value}" for key, value in settings.items()]
        subprocess.run([*command, *words], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("size", nargs="?", choices=BATCH_SIZES, default="task1")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_files(shape := SHAPES[arguments.size], folder := Path(name), arguments.seed)
        users = []
        for domain in ("source", "target"):
            cdr.convert(folder / f"{domain}.csv", domain, folder / "atomic_data")
            users.append(pd.read_csv(folder / f"{domain}.csv", usecols=["user_id"]).user_id)
        theirs = published_seconds(shape, int(users[1].isin(users[0]).sum()), BATCH_SIZES[arguments.size])
        for recipe in ("tuned", "paper"):
            ours = our_seconds(folder, recipe)
            print(
                f"{recipe}: {ours:.1f} s against {theirs:.0f} s, {theirs / ours:.0f} times as fast",
                flush=True,
            )


if __name__ == "__main__":
    main()
