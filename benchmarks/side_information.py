"""What attributes, order and further sources add to plain PTUPCDR.

    python benchmarks/side_information.py DATA_PATH

DATA_PATH holds the domains beauty and toys, with .item files, and epinions_03, _04 and _05.
Each figure is the mean over three splits, and each row's variants share their test users.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.core.atomic import atomic_path
from recbole_cdr_plugin.runs.experiment import run_experiment
from recbole_cdr_plugin.runs.outputs import tested_rows
from recbole_cdr_plugin.settings.resolve import resolve
from recbole_cdr_plugin.tables.atomic import read_atomic

SPLITS = (1, 2, 3)
EPINIONS = ("epinions_03", "epinions_04", "epinions_05")


def compare(label: str, task: dict[str, Any], variants: dict[str, dict[str, Any]]) -> None:
    metric = "ndcg@10" if task["objective"] == "ranking" else "rmse"
    figures: dict[str, list[float]] = {}
    for split in SPLITS:
        shared: dict[str, Any] = {}
        common = {
            **task,
            "model": "PTUPCDR",
            "split_by": "user",
            "split_seed": split,
            "tensorboard_dir": False,
        }
        for name, variant in {"plain": {}, **variants}.items():
            run = run_experiment(resolve([], common | variant), shared, with_baselines=name == "plain")
            common["test_users"] = tested_rows(run).user_id.unique().tolist()
            for row, result in {name: run.result["test_result"], **run.result.get("baselines", {})}.items():
                figures.setdefault(row, []).append(result[metric])
    print(
        f"{label}, {metric}:",
        *(f"{name} {np.mean(values):.4f};" for name, values in figures.items()),
        flush=True,
    )


def new_items(data_path: Path) -> None:
    """A fifth of the toys lose all their ratings, which are then predicted."""
    rows = read_atomic(atomic_path(data_path, "toys")).to_pandas()
    is_new = rows.item_id.isin(pd.Series(rows.item_id.unique()).sample(frac=0.2, random_state=0))
    with tempfile.TemporaryDirectory() as folder:
        for domain in ("toys", "unused"):  # TGT reads no source, but the split wants one
            cdr.convert(rows[~is_new], domain, folder)
        shutil.copyfile(atomic_path(data_path, "toys", "item"), atomic_path(folder, "toys", "item"))
        task = {"source_domain": "unused", "target_domain": "toys", "data_path": folder, "test_ratio": 0}
        for base in ("MF", "FM"):
            run = cdr.train("TGT", **task, base_model=base, output_dir=Path(folder) / base)
            errors = (
                cdr.Recommender(run.folder).predict(rows[is_new]).prediction - rows.rating[is_new].to_numpy()
            )
            print(f"New toys, {base}: RMSE {np.sqrt(np.mean(errors**2)):.4f} on {len(errors):,} ratings")


def main(data_path: Path) -> None:
    new_items(data_path)
    richer = {"DIFSR encoder": {"history_encoder": "DIFSR"}, "FM": {"base_model": "FM"}}
    for source, target in ("beauty", "toys"), ("toys", "beauty"):
        task = {
            "source_domain": source,
            "target_domain": target,
            "data_path": data_path,
            "objective": "ranking",
        }
        compare(f"{source} to {target}", task, richer)
    for target in EPINIONS:
        sources = [name for name in EPINIONS if name != target]
        for objective in ("rating", "ranking"):
            task = {
                "source_domain": sources[0],
                "target_domain": target,
                "data_path": data_path,
                "objective": objective,
            }
            compare(f"{sources[0]} to {target}", task, {f"with {sources[1]}": {"source_domain": sources}})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
