"""Time a training epoch of DIFSR and of RecBole's SASRec, at the same width and depth.

    python benchmarks/difsr_epoch.py                                  # synthetic data of Beauty's size
    python benchmarks/difsr_epoch.py --data_path=DIR --dataset=beauty

DIFSR runs a whole epoch. SASRec's steps all have one shape, so a few are timed and scaled up.
On a busy machine, set OMP_NUM_THREADS=1 and pass --cpu_time.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

import recbole_cdr_plugin  # noqa: F401
from recbole_cdr_plugin.settings.difsr import DIFSRConfig

SHARED_SETTINGS = (
    "hidden_size",
    "inner_size",
    "n_layers",
    "n_heads",
    "hidden_dropout_prob",
    "attn_dropout_prob",
    "train_batch_size",
    "train_neg_sample_args",
)


def write_synthetic(folder: Path, n_users: int = 22_363, n_items: int = 12_101) -> None:
    """Histories of at least five items and about nine on average, with a brand and categories."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(n_users), 5 + rng.lognormal(0.75, 1.2, n_users).astype(int))
    items = (n_items * rng.random(len(users)) ** 2).astype(int)
    rows = [f"{user}\t{item}\t{step}" for step, (user, item) in enumerate(zip(users, items))]
    attributes = [
        f"{item}\t{rng.integers(2000)}\t{' '.join(map(str, rng.integers(250, size=4)))}"
        for item in range(n_items)
    ]
    folder.mkdir()
    for suffix, lines in {
        "inter": ["user_id:token\titem_id:token\ttimestamp:float", *rows],
        "item": ["item_id:token\tbrand:token\tcategories:token_seq", *attributes],
    }.items():
        (folder / f"{folder.name}.{suffix}").write_text("\n".join(lines) + "\n")


def epoch_seconds(
    model: str, dataset: str, settings: dict[str, Any], clock: Callable[[], float], n_steps: int | None = None
) -> float:
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_model, get_trainer

    config = Config(model, dataset, config_dict=settings)
    train_data, _, _ = data_preparation(config, create_dataset(config))
    network = get_model(model)(config, train_data._dataset).to(config["device"])
    trainer = get_trainer(config["MODEL_TYPE"], model)(config, network)
    timed = train_data
    if n_steps:
        warm_up, *timed = islice(train_data, n_steps + 1)
        trainer._train_epoch([warm_up], 0)
    start = clock()
    trainer._train_epoch(timed, 0)
    return (clock() - start) * len(train_data) / len(timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data_path", type=os.path.abspath)
    parser.add_argument("--hidden_size", type=int)
    parser.add_argument("--dataset", default="synthetic")
    parser.add_argument("--sasrec_steps", type=int, default=5)
    parser.add_argument("--cpu_time", action="store_true", help="count CPU seconds, not elapsed ones")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    del sys.argv[1:]  # RecBole would read them as settings
    defaults = DIFSRConfig().model_dump()
    shared = {name: defaults[name] for name in SHARED_SETTINGS}
    shared["hidden_size"] = arguments.hidden_size or shared["hidden_size"]
    print(f"{torch.get_num_threads()} threads, {shared}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # RecBole writes logs into the current folder
        if arguments.data_path is None:
            write_synthetic(Path(scratch) / arguments.dataset)
        shared |= {
            "data_path": str(arguments.data_path or scratch),
            "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
            "tensorboard_dir": False,
        }
        stock = epoch_seconds("SASRec", arguments.dataset, shared, clock, arguments.sasrec_steps)
        print(f"SASRec: {stock:.1f} s an epoch, scaled from {arguments.sasrec_steps} steps")
        for name, settings in {"DIFSR": {}, "DIFSR, full softmax": {"sampled_negatives": None}}.items():
            seconds = epoch_seconds("DIFSR", arguments.dataset, shared | settings, clock)
            print(f"{name}: {seconds:.1f} s an epoch, {stock / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
