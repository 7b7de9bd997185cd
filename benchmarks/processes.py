"""Time the stages that fit factors, in one process of one thread and in several.

python benchmarks/processes.py [--nproc 2] [--repeats 3] [--only REGEX] [--seed N]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from shapes import SHAPES, write_domains

RANKING = ["--objective=ranking", "--split_by=user"]
CASES = {  # the settings, and the stages that count
    "ALS": (["--model=ALS", *RANKING], ["factors"]),
    "CrossRank's paths": (["--model=CrossRank", *RANKING], ["paths", "final paths"]),
    "Factors for ratings, width 64": (["--model=LinearBridge", "--embedding_size=64"], ["source", "target"]),
    "Factors for ratings, default width": (["--model=LinearBridge"], ["source", "target"]),
    "Factors of a bridge for lists": (["--model=LinearBridge", *RANKING], ["source", "target"]),
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def trained(flags: list[str], data: Path, nproc: int) -> dict:
    command = [sys.executable, "-m", "recbole_cdr_plugin", "train", *flags, f"--nproc={nproc}", "--overwrite"]
    command += ["--source_domain=source", "--target_domain=target", "--use_gpu=False"]
    command += [f"--data_path={data}", f"--output_dir={data / 'run'}"]
    done = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads((data / "run" / "result.json").read_text())


def compare(name: str, data: Path, nproc: int, repeats: int) -> str:
    flags, stages = CASES[name]
    pairs = [[trained(flags, data, count) for count in (1, nproc)] for _ in range(repeats)]
    alone, together = (
        median(sum(result["seconds"][stage] for stage in stages) for result in results)
        for results in zip(*pairs)
    )
    one, several = (result["test_result"] for result in pairs[0])
    gap = max(abs(one[metric] - several[metric]) for metric in one)
    return f"| {name} | {alone:.1f} | {together:.1f} | {alone / together:.2f} | {gap:.1g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="Time the cases whose names match.")
    for name, default in ("nproc", 2), ("repeats", 3), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    print(f"| | One, s | {arguments.nproc}, s | Times as fast | Largest gap in a test figure |")
    with tempfile.TemporaryDirectory() as folder:
        data = write_domains(SHAPES["task1"], Path(folder), arguments.seed)
        for name in CASES:
            if re.search(arguments.only, name):
                print(compare(name, data, arguments.nproc, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
