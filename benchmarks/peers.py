"""Factor fitting against cmfrec, top-10 lists against implicit, and one new user's latency.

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
import pandas as pd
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
    training = runs[0].dataset.split.training.final
    matrices = [
        coo_matrix((rows.values, (np.unique(rows.users, return_inverse=True)[1], rows.items)))
        for rows in (training.source, training.target)
    ]
    theirs = seconds(
        lambda: [CMF(k=10, lambda_=10, niter=10, precompute_for_predictions=False).fit(m) for m in matrices]
    )
    print(f"Both domains' factors: {ours:.2f} s, cmfrec {theirs:.2f} s ({theirs / ours:.1f}x)")


def lists(model: cdr.Recommender, label: str) -> None:
    from implicit.cpu.als import AlternatingLeastSquares

    saved = model.saved
    numbers = np.flatnonzero(saved.source.counts)[:100_000]
    owned, ids = saved.target.take(numbers), saved.users.tokens[numbers].tolist()
    matrix = csr_matrix((np.ones(len(owned), np.float32), owned.items, owned.starts), owned.shape)
    with threadpool_limits(1, "blas"):  # as implicit asks when it is set up
        peer = AlternatingLeastSquares(saved.user_vectors.shape[1])
    peer.user_factors, peer.item_factors = saved.user_vectors, saved.item_vectors
    ours = seconds(lambda: model.recommend(ids))
    start = time.perf_counter()
    found, _ = peer.recommend(numbers, matrix, N=10)
    theirs = time.perf_counter() - start
    agreement = np.mean(saved.items.tokens[found].ravel() == model.recommend(ids).item_id)
    print(f"Top 10 for {len(ids):,} users, {label}: {ours:.2f} s, implicit {theirs:.2f} s", end=" ")
    print(f"({theirs / ours:.1f}x); {agreement:.2%} of the places agree")


def with_random_directions(model: cdr.Recommender) -> cdr.Recommender:
    """The search's worst case: when all vectors are equally long, it can skip no item."""
    for vectors in model.saved.user_vectors, model.saved.item_vectors:
        drawn = np.random.default_rng(len(vectors)).normal(size=vectors.shape)
        vectors[:] = drawn / np.linalg.norm(drawn, axis=1, keepdims=True)
    model.saved.item_vectors[model.saved.item_basis == 0] = 0  # implicit would list these untrained items
    return model


def one_new_user(model: cdr.Recommender) -> None:
    saved, times = model.saved, []
    for user in np.flatnonzero(saved.source.counts)[:1000]:
        rows = saved.source.take(np.array([user]))
        items = saved.catalogue.tokens[rows.items]
        history = pd.DataFrame({"user_id": "new", "item_id": items, "rating": 4.0, "timestamp": rows.times})
        times.append(seconds(lambda history=history: model.recommend(["new"], history=history), 1))
    median, slow = 1000 * np.percentile(times[10:], [50, 99])
    print(f"One new user, from history to list: median {median:.2f} ms, 99th percentile {slow:.2f} ms")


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
        run = cdr.train(**PAIR, data_path=data_path, objective="ranking", output_dir=Path(folder) / "run")
        one_new_user(cdr.Recommender(run.folder))
        lists(cdr.Recommender(run.folder), "trained vectors")
        lists(with_random_directions(cdr.Recommender(run.folder)), "random vectors")


if __name__ == "__main__":
    main()
