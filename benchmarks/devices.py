"""Time whole runs on the CPU and on a GPU, in one process after a small run of each.

python benchmarks/devices.py [--only REGEX] [--devices cpu gpu] [--seed N]
"""

import argparse
import logging
import re
import tempfile
import time
from pathlib import Path
from typing import Any

from shapes import SHAPES, Shape, write_domains

import recbole_cdr_plugin as cdr

PAIR = {"source_domain": "source", "target_domain": "target", "split_by": "user"}
ONE_EPOCH = {**PAIR, "epochs": 1}
CASES: dict[str, dict[str, Any]] = {
    "PTUPCDR for ratings": PAIR,
    "The same at width 64": {**PAIR, "embedding_size": 64},
    "The same on FM": {**PAIR, "base_model": "FM"},
    "The same with DIF-SR's encoder": {**PAIR, "history_encoder": "DIFSR"},
    "The same by the paper's recipe, one epoch": {**ONE_EPOCH, "recipe": "paper"},
    "PTUPCDR for lists": {**PAIR, "model": "PTUPCDR", "objective": "ranking"},
    "CoNet, one epoch": {**ONE_EPOCH, "model": "CoNet"},
    "BiTGCF, one epoch": {**ONE_EPOCH, "model": "BiTGCF"},
    "DIFSR on the target, one epoch": {"model": "DIFSR", "dataset": "target", "epochs": 1},
}
WARM_UP = Shape((600, 200, 6000), (600, 200, 6000), 400)


def timed(settings: dict[str, Any], data: Path, use_gpu: bool) -> str:
    """The seconds, and the first test figure."""
    started = time.perf_counter()
    run = cdr.train(**settings, data_path=data, use_gpu=use_gpu, output_dir=False)
    seconds = time.perf_counter() - started
    if use_gpu and run.result["settings"]["device"] == "cpu":
        raise SystemExit("torch finds no GPU.")
    name, figure = next(iter(run.result["test_result"].items()))
    return f"{seconds:.1f} | {name} {figure:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="Time the cases whose names match.")
    parser.add_argument("--devices", nargs="+", choices=["cpu", "gpu"], default=["cpu", "gpu"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        small = write_domains(WARM_UP, Path(folder) / "small", arguments.seed)
        large = write_domains(SHAPES["task1"], Path(folder) / "large", arguments.seed)
        for name, settings in CASES.items():
            if not re.search(arguments.only, name):
                continue
            for device in arguments.devices:
                timed(settings, small, device == "gpu")
                print(f"| {name} | {device} | {timed(settings, large, device == 'gpu')} |", flush=True)


if __name__ == "__main__":
    main()
