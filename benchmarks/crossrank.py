"""What each of CrossRank's paths, and its generated weights, add to NDCG@10.

    python benchmarks/crossrank.py TASK.yaml [TASK.yaml ...] [--variants fixed bridge ...]
    python benchmarks/crossrank.py TASK.yaml [TASK.yaml ...] --reasons

Each task is a config file of `cdr train`. A line is one variant's change against the whole model, as the
geometric mean over the tasks, with a 95% interval from a paired bootstrap over each task's test users.
`--reasons` checks the first reasons of users' lists instead, and times those lists.
"""

import argparse
import time
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import yaml

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.benchmark.resampling import Estimate, estimates
from recbole_cdr_plugin.runs.experiment import run_experiment
from recbole_cdr_plugin.settings.crossrank import PathName
from recbole_cdr_plugin.settings.resolve import complete

PATHS = get_args(PathName)
VARIANTS: dict[str, dict[str, Any]] = {
    **{weights: {"path_weights": weights} for weights in ("fixed", "shared")},
    **{path: {"paths": [other for other in PATHS if other != path]} for path in PATHS},
    "seed": {"seed": 1},
}
N_EXPLAINED = 100


def gains(task: Path, changes: dict[str, Any]) -> np.ndarray:
    """Each test user's NDCG@10."""
    given = yaml.safe_load(task.read_text()) | {"model": "CrossRank", "tensorboard_dir": False} | changes
    outcome = run_experiment(complete(given), with_baselines=False).outcome
    assert outcome, f"{task} has no test users"
    return outcome.gains


def log_ratios(task: Path, variants: list[str]) -> np.ndarray:
    """[variants, 1 + resamples]"""
    by_user = [gains(task, changes)[None] for changes in ({}, *map(VARIANTS.get, variants))]
    whole, *others = estimates("ndcg@10", by_user, np.ones(by_user[0].size))
    figures = ", ".join(f"{name} {other.value:.4f}" for name, other in zip(variants, others))
    print(f"{task.stem}: {by_user[0].size} users, whole {whole.value:.4f}, {figures}", flush=True)
    return np.log([np.r_[other.value / whole.value, other.resampled / whole.resampled] for other in others])


def check_reasons(task: Path) -> None:
    """Known users' source histories come as new users', and lose the first reason or another item."""
    model = cdr.train("CrossRank", [task], output_dir=False).recommender
    source, random = model.saved.known.source, np.random.default_rng(0)
    wins, seconds, n_listed = [], [], 0
    for user in random.permutation(np.flatnonzero(source.counts > 1))[:N_EXPLAINED]:
        own = source.take(np.array([user]))
        history = pd.DataFrame({"item_id": model.schema.source_ids[own.items]})
        history = history if own.times is None else history.assign(timestamp=own.times)
        started = time.process_time()
        listed = model.recommend("new", history=history, reasons=1)
        seconds.append(time.process_time() - started)
        n_listed += len(listed)
        for row in listed.query("because != 'trending'").itertuples():
            other = random.choice(history.item_id[history.item_id != row.because])
            pair = pd.DataFrame({"user_id": ["new"], "item_id": [row.item_id]})
            scores = [
                model.predict(pair, history[history.item_id != gone]).prediction[0]
                for gone in (row.because, other)
            ]
            wins.append(scores[0] < scores[1])
    print(
        f"{task.stem}: the first reason wins {sum(wins)} of {len(wins)}; "
        f"{n_listed - len(wins)} are trending; {1000 * np.median(seconds):.0f} ms a list"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--reasons", action="store_true")
    arguments = parser.parse_args()
    if arguments.reasons:
        for task in arguments.tasks:
            check_reasons(task)
        return
    mean = np.mean([log_ratios(task, arguments.variants) for task in arguments.tasks], axis=0)
    for name, changes in zip(arguments.variants, 100 * np.expm1(mean)):
        low, high = Estimate(changes[0], changes[1:]).interval
        print(f"{'without ' * (name in PATHS)}{name}: {changes[0]:+.1f}% ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
