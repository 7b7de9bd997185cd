"""Time every feature through the command line and the Python API.

    python benchmarks/features.py demo task1 [--only REGEX] [--interface cli|api|both] [--seed N]

A command's time includes starting Python. The API is timed in one process, after its imports.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
from shapes import SHAPES, write_files

import recbole_cdr_plugin as cdr

PAIR = {"source_domain": "source", "target_domain": "target"}
MODELS = ("PTUPCDR", "EMCDR", "CMF", "TGT", "SSCDR", "DCDCSR")
BY_USER = {"objective": "ranking", "split_by": "user"}
BASES = ("MF", "GMF", "DNN", "FM")
CDR = [sys.executable, "-m", "recbole_cdr_plugin"]
# A child starts with its parent's peak memory, so a small process in between measures it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


@dataclass(frozen=True)
class Case:
    name: str
    command: list[str] | None
    call: Callable[[], object] | None


def words(command: str, *places: str, **options: Any) -> list[str]:
    return [*CDR, command, *places, *(f"--{key}={value}" for key, value in options.items())]


def training(name: str, **settings: Any) -> Case:
    settings = {**PAIR, "output_dir": "scratch", "overwrite": True, **settings}
    return Case(f"train {name}", words("train", **settings), partial(cdr.train, **settings))


@cache
def served(objective: str) -> cdr.Recommender:
    return cdr.Recommender(objective)


def asking(name: str, command: str, objective: str, **files: str) -> Case:
    line = words(command, objective, **files, output="answer.csv")
    return Case(name, line, lambda: getattr(served(objective), command)(**files))


def cases() -> Iterator[Case]:
    yield Case("import torch", [sys.executable, "-c", "import torch"], None)
    yield Case("help", [*CDR, "--help"], None)
    yield Case(
        "convert", words("convert", "source.csv", domain="copy"), partial(cdr.convert, "source.csv", "copy")
    )
    for model in MODELS:
        for base in BASES:
            yield training(f"rating {model} {base}", model=model, base_model=base)
            yield training(f"ranking {model} {base}", model=model, base_model=base, **BY_USER)
            yield training(f"paper {model} {base}", model=model, base_model=base, recipe="paper")
    yield training("by time PTUPCDR", model="PTUPCDR", objective="ranking")
    yield training("CrossRank, by time", model="CrossRank")
    yield training("CrossRank, with no test", model="CrossRank", test_ratio=0)
    yield training("width 64", embedding_size=64)
    yield training("DIFSR encoder", history_encoder="DIFSR")
    yield training("warm start", warm_start=True)
    script = (
        f"import recbole_cdr_plugin, recbole.quick_start as q; q.run_recbole('PTUPCDR', config_dict={PAIR})"
    )
    yield Case("train through run_recbole", [sys.executable, "-c", script], None)
    yield Case("load", None, partial(cdr.Recommender, "rating"))
    yield asking("predict 100 pairs", "predict", "rating", pairs="few.csv")
    yield asking("predict all target rows", "predict", "rating", pairs="target.csv")
    yield asking("predict for new users", "predict", "rating", pairs="new.csv", history="history.csv")
    yield asking("recommend for 100 users", "recommend", "ranking", users="few.csv")
    yield asking("recommend for all source users", "recommend", "ranking", users="users.csv")
    yield asking("recommend for new users", "recommend", "ranking", users="new.csv", history="history.csv")
    yield asking("explain 100 users", "explain", "rating", users="few.csv")
    yield Case(
        "export", words("export", "ranking", output_dir="vectors"), partial(cdr.export, "ranking", "vectors")
    )
    grid = partial(tempfile.mkdtemp, dir=".")
    yield Case(
        "benchmark",
        words("benchmark", "grid.yaml", output_dir="grid"),
        lambda: cdr.run_benchmark("grid.yaml", grid()),
    )
    yield Case("report", words("report", "finished"), partial(cdr.write_report, "finished"))


def prepare(size: str, seed: int, names: list[str]) -> None:
    if size == "demo":
        from recbole_cdr_plugin.converters.demo import write_demo_domains

        for name, domain in zip(PAIR.values(), write_demo_domains("demo")):
            for suffix, ending in ("inter", ""), ("item", "_items"):
                table = pd.read_csv(f"demo/{domain}/{domain}.{suffix}", sep="\t")
                table.rename(columns=lambda column: column.split(":")[0]).to_csv(
                    f"{name}{ending}.csv", index=False
                )
    else:
        write_files(SHAPES[size], Path(), seed)
    for name in PAIR.values():
        cdr.convert(f"{name}.csv", name)
        cdr.convert(f"{name}_items.csv", name, kind="item")
    source, target = (pd.read_csv(f"{name}.csv", engine="pyarrow") for name in PAIR.values())
    source[["user_id"]].drop_duplicates().to_csv("users.csv", index=False)
    few = target[target.user_id.isin(source.user_id)].drop_duplicates("user_id").head(100)
    few.to_csv("few.csv", index=False)
    for frame, path in (few, "new.csv"), (source[source.user_id.isin(few.user_id)], "history.csv"):
        frame.assign(user_id="new " + frame.user_id.astype(str)).to_csv(path, index=False)
    Path("grid.yaml").write_text(str(PAIR | {"models": ["PTUPCDR", "EMCDR"]}))
    for objective, users in ("rating", "load|predict|explain"), ("ranking", "recommend|export"):
        if any(re.match(users, name) for name in names):
            cdr.train(**PAIR, objective=objective, test_ratio=0, output_dir=objective)
    if "report" in names:
        cdr.run_benchmark("grid.yaml", "finished")


def warm_up() -> None:
    """Imports and kernels are loaded once in a process, and should not fall to its first case."""
    with tempfile.TemporaryDirectory() as folder:
        for settings in {}, BY_USER, {"recipe": "paper"}:
            cdr.demo(folder, Path(folder) / "runs", epochs=1, **settings)


def measure(case: Case, interface: str) -> str:
    command = memory = call = ""
    if case.command and (interface != "api" or not case.call):
        done = subprocess.run([sys.executable, "-c", MEASURE, *case.command], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        command, memory = (f"{float(figure):.2f}" for figure in done.stdout.split())
    if case.call and (interface != "cli" or not case.command):
        start = time.perf_counter()
        case.call()
        call = f"{time.perf_counter() - start:.3f}"
    return f"| {case.name} | {command} | {memory} | {call} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="+", choices=["demo", *SHAPES])
    parser.add_argument("--only", default="", help="Time the cases whose names match.")
    parser.add_argument("--interface", choices=["cli", "api", "both"], default="both")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen = [case for case in cases() if re.search(arguments.only, case.name)]
    if arguments.interface != "cli":
        warm_up()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            served.cache_clear()
            prepare(size, arguments.seed, [case.name for case in chosen])
            print(f"\n| {size} | command, s | peak GB | API, s |\n|---|---|---|---|")
            for case in chosen:
                print(measure(case, arguments.interface), flush=True)
            os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
