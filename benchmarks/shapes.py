"""Synthetic rating files of given sizes, for timing. Accuracy on them says nothing about real data."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import recbole_cdr_plugin as cdr


@dataclass(frozen=True)
class Shape:
    source: tuple[int, int, int]  # users, items, rows
    target: tuple[int, int, int]
    shared: int
    heaviest: int = 0  # rows of one shared user in each domain
    has_hit: bool = False  # an item in each domain that half of its users have


MOVIES, MUSIC, BOOKS = (
    (123_960, 50_052, 1_697_533),
    (75_258, 64_443, 1_097_592),
    (603_668, 367_982, 8_898_041),
)
TENFOLD = Shape((1_239_600, 500_520, 16_975_330), (752_580, 644_430, 10_975_920), 180_310)
SHAPES = {
    "task1": Shape(MOVIES, MUSIC, 18_031),
    "task2": Shape(BOOKS, MOVIES, 37_388),
    "tenfold": TENFOLD,
    "tenfold_skewed": replace(TENFOLD, heaviest=100_000, has_hit=True),
    "heavy_user": Shape((20_000, 120_000, 400_000), (20_000, 120_000, 400_000), 10_000, heaviest=100_000),
}


def write_files(shape: Shape, folder: Path, seed: int) -> None:
    """source.csv and target.csv, and source_items.csv and target_items.csv with attributes."""
    random = np.random.default_rng(seed)
    n_users = shape.source[0] + shape.target[0] - shape.shared
    traits = random.normal(0, [0.5, 0.4, 0.4, 0.4, 0.4], (n_users, 5)).astype(np.float32)
    activity = random.pareto(1.6, n_users).clip(max=500) + 0.2
    first_shared = shape.source[0] - shape.shared
    activity[first_shared : shape.source[0]] *= 3
    for name, (users, items, rows), first in (
        ("source", shape.source, 0),
        ("target", shape.target, first_shared),
    ):
        weights, appeal = activity[first : first + users], np.arange(20, items + 20) ** -0.8
        user = (
            first
            + np.r_[
                np.tile(np.arange(users), 3),
                random.choice(users, rows - 3 * users, p=weights / weights.sum()),
            ]
        )
        item = np.r_[np.arange(items), random.choice(items, rows - items, p=appeal / appeal.sum())]
        user, item = np.r_[user, [first_shared] * shape.heaviest].astype(int), np.r_[item, : shape.heaviest]
        if shape.has_hit:
            fans = first + np.arange(0, users, 2)
            user, item = np.r_[user, fans], np.r_[item, np.zeros_like(fans)]
        qualities = random.normal(0, 0.5, (items, 5)).astype(np.float32)
        score = (
            4.2
            + traits[user, 0]
            + qualities[item, 0]
            + np.einsum("ij,ij->i", traits[user, 1:], qualities[item, 1:])
        )
        columns = {
            "user_id": _ids("user", user),
            "item_id": _ids(name, item),
            "rating": np.rint(score + random.normal(0, 0.8, len(user))).clip(1, 5),
            "timestamp": random.integers(10**9, 14 * 10**8, len(user)),
        }
        csv.write_csv(pa.table(columns).take(random.permutation(len(user))), folder / f"{name}.csv")
        described = {
            "item_id": _ids(name, np.arange(items)),
            "brand": _ids("brand", random.integers(0, 2000, items)),
            "price": np.exp(3 + qualities[:, 0]).round(2),
        }
        csv.write_csv(pa.table(described), folder / f"{name}_items.csv")


def write_domains(shape: Shape, folder: Path, seed: int) -> Path:
    """Those files, and their atomic files as the domains source and target. Returns the folder."""
    folder.mkdir(exist_ok=True)
    write_files(shape, folder, seed)
    for name in "source", "target":
        cdr.convert(folder / f"{name}.csv", name, folder)
        cdr.convert(folder / f"{name}_items.csv", name, folder, kind="item")
    return folder


def _ids(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")
