"""Factor fitting against cmfrec, and top-10 lists against implicit.

    pip install cmfrec implicit
    python benchmarks/peers.py [--data_path DIR]

DIR holds the domains `source` and `target`; by default synthetic ones of Task 1's size are made.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from shapes import SHAPES, write_files
from threadpoolctl import threadpool_limits

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.runs.experiment import run_experiment
from recbole_cdr_plugin.settings.resolve import resolve

PAIR = {"source_domain": "source", "target_domain": "target"}


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def factors(data_path: Path) -> None:
    from cmfrec import CMF

    fixed = {"test_ratio": 0, "valid_ratio": 0, "reg_weight": 10, "als_sweeps": 10, "tensorboard_dir": False}
    settings = resolve([], {"model": "EMCDR", **PAIR, "data_path": data_path, **fixed})
    runs = [run_experiment(settings) for _ in range(4)][1:]  # the first loads the kernels
    ours = np.median([run.result["seconds"]["source"] + run.result["seconds"]["target"] for run in runs])
    training = runs[0].split.final
    matrices = [
        coo_matrix((rows.values, (np.unique(rows.users, return_inverse=True)[1], rows.items)))
        for rows in (training.source, training.target)
    ]
    theirs = seconds(
        lambda: [CMF(k=10, lambda_=10, niter=10, precompute_for_predictions=False).fit(m) for m in matrices]
    )
    print(f"Both domains' factors: {ours:.2f} s, cmfrec {theirs:.2f} s ({theirs / ours:.1f}x)")


def vectors_of(model: cdr.Recommender) -> tuple[np.ndarray, np.ndarray]:
    return model.saved.arrays["scorer.user_vectors"], model.saved.arrays["scorer.item_vectors"]


def lists(model: cdr.Recommender, label: str) -> None:
    from implicit.cpu.als import AlternatingLeastSquares

    known, schema = model.saved.known, model.schema
    numbers = np.flatnonzero(known.source.counts)[:100_000]
    owned, ids = model.saved.owned.take(numbers), schema.users.tokens[numbers].tolist()
    matrix = csr_matrix((np.ones(len(owned), np.float32), owned.items, owned.starts), owned.shape)
    with threadpool_limits(1, "blas"):  # as implicit asks when it is set up
        peer = AlternatingLeastSquares(vectors_of(model)[0].shape[1])
    peer.user_factors, peer.item_factors = vectors_of(model)
    ours = seconds(lambda: model.recommend(ids))
    start = time.perf_counter()
    found, _ = peer.recommend(numbers, matrix, N=10)
    theirs = time.perf_counter() - start
    agreement = np.mean(schema.target.items.tokens[found].ravel() == model.recommend(ids).item_id)
    print(f"Top 10 for {len(ids):,} users, {label}: {ours:.2f} s, implicit {theirs:.2f} s", end=" ")
    print(f"({theirs / ours:.1f}x); {agreement:.2%} of the places agree")


def with_random_directions(model: cdr.Recommender) -> cdr.Recommender:
    """The search's worst case: when all vectors are equally long, it can skip no item."""
    for vectors in vectors_of(model):
        drawn = np.random.default_rng(len(vectors)).normal(size=vectors.shape)
        vectors[:] = drawn / np.linalg.norm(drawn, axis=1, keepdims=True)
    vectors_of(model)[1][model.saved.arrays["item_basis"] == 0] = 0  # implicit would list untrained items
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data_path", type=Path)
    data_path = parser.parse_args().data_path
    with tempfile.TemporaryDirectory() as folder:
        if data_path is None:
            write_files(SHAPES["task1"], data_path := Path(folder), seed=0)
            for name in PAIR.values():
                cdr.convert(data_path / f"{name}.csv", name, data_path)
        factors(data_path)
        run = cdr.train(
            "PTUPCDR",
            **PAIR,
            data_path=data_path,
            objective="ranking",
            split_by="user",
            output_dir=Path(folder) / "run",
        )
        lists(cdr.Recommender(run.folder), "trained vectors")
        lists(with_random_directions(cdr.Recommender(run.folder)), "random vectors")


if __name__ == "__main__":
    main()
