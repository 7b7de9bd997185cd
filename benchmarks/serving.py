"""One new user's list with a stock filter: in Python, and over HTTP under load while the model changes.

    python benchmarks/serving.py RUN OTHER_RUN [--seconds 600] [--rate 100] [--workers 1]

The two runs are ranking models of the same domains. They take turns in a served folder, and once the
weights there are damaged. Latency counts from when a request was due, so waiting in a queue counts.
"""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.core.folder import DESCRIPTION, WEIGHTS, writing_run

HISTORY_LENGTH, N_SOLD_OUT, N_QUESTIONS, N_CHANGES, N_REPEATS = 20, 1000, 500, 6, 30


def questions(model: cdr.Recommender) -> list[dict[str, Any]]:
    random, schema = np.random.default_rng(0), model.schema
    taken = schema.source_ids[model.saved.known.source.items]
    return [
        {
            "users": "new",
            "history": [{"item_id": item} for item in random.choice(taken, HISTORY_LENGTH)],
            "excluded": random.choice(schema.target.items.tokens[1:], N_SOLD_OUT).tolist(),
        }
        for _ in range(N_QUESTIONS)
    ]


def report(label: str, seconds: Any) -> None:
    median, slow, slowest = 1000 * np.percentile(seconds, [50, 99, 100])
    print(
        f"{label}: median {median:.1f} ms, 99th percentile {slow:.1f} ms, at most {slowest:.0f} ms",
        flush=True,
    )


def in_python(model: cdr.Recommender, asked: list[dict[str, Any]]) -> None:
    model.warm_up()
    in_stock = model.schema.target.items.tokens[1::2].tolist()
    filters = {
        "Python": lambda _: {},
        "Python, half the items allowed": lambda _: {"allowed": in_stock},
        "Python, another half each time": lambda number: {"allowed": in_stock[number:]},
    }
    for label, stock_filter in filters.items():
        seconds = []
        for number, question in enumerate(asked):
            arguments = question | stock_filter(number) | {"history": pd.DataFrame(question["history"])}
            start = time.perf_counter()
            model.recommend(**arguments)
            seconds.append(time.perf_counter() - start)
        report(label, seconds)


def put(run: Path, folder: Path) -> None:
    with writing_run(folder, overwrite=True) as incoming:
        for name in (DESCRIPTION, WEIGHTS):
            shutil.copy(run / name, incoming)


def other_requests(model: cdr.Recommender, new_user: dict[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each one's route and body."""
    users, items = model.schema.users.tokens[1:101].tolist(), model.schema.target.items.tokens[1:].tolist()
    pairs = [{"user_id": user, "item_id": item} for user, item in zip(users, items)]
    return {
        "a known user": ("/recommend", {"users": users[0]}),
        "100 known users": ("/recommend", {"users": users}),
        "half the items allowed": ("/recommend", new_user | {"allowed": items[::2]}),
        "reasons": ("/recommend", new_user | {"reasons": 2}),
        "100 pairs": ("/predict", {"pairs": pairs}),
    }


def one_at_a_time(port: int, requests: dict[str, tuple[str, dict[str, Any]]]) -> None:
    for label, (route, question) in requests.items():
        body = json.dumps(question)
        latencies, models = zip(*(post(port, body, time.perf_counter(), route) for _ in range(N_REPEATS)))
        report(f"HTTP, {label}" + ", FAILED" * (None in models), latencies)


def post(port: int, body: str, due: float, route: str = "/recommend") -> tuple[float, str | None]:
    """The latency, and the model that answered if one did."""
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("POST", route, body, {"Content-Type": "application/json"})
        model_id = json.load(connection.getresponse()).get("model_id")
    except OSError:
        model_id = None
    finally:
        connection.close()
    return time.perf_counter() - due, model_id


def under_load(port: int, bodies: list[str], seconds: float, rate: int) -> list[tuple[float, str | None]]:
    with ThreadPoolExecutor(32) as pool:
        futures = []
        for number, due in enumerate(time.perf_counter() + np.arange(seconds * rate) / rate):
            time.sleep(max(0, due - time.perf_counter()))
            futures.append(pool.submit(post, port, bodies[number % len(bodies)], due))
    return [future.result() for future in futures]


def over_http(arguments: argparse.Namespace, bodies: list[str], others: dict, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    put(arguments.runs[0], folder)
    options = [f"--port={port}", f"--workers={arguments.workers}"]
    server = psutil.Popen(
        [sys.executable, "-m", "recbole_cdr_plugin", "serve", folder, *options], stderr=subprocess.DEVNULL
    )
    try:
        while server.poll() is None and not post(port, bodies[0], 0)[1]:
            time.sleep(0.2)
        one_at_a_time(port, others)
        answers, megabytes = [], []
        for change in range(N_CHANGES):
            with ThreadPoolExecutor(1) as beside:
                if change == N_CHANGES // 2:
                    beside.submit((folder / WEIGHTS).write_bytes, b"damaged")
                elif change:
                    beside.submit(put, arguments.runs[change % 2], folder)
                answers += under_load(port, bodies, arguments.seconds / N_CHANGES, arguments.rate)
            megabytes.append(sum(each.memory_info().rss for each in (server, *server.children())) // 10**6)
    finally:
        server.terminate()
        server.wait()
    latencies, models = zip(*answers)
    report("HTTP", latencies)
    print(
        f"{models.count(None)} of {len(models):,} failed; {len(set(models) - {None})} models; MB: {megabytes}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs=2, type=Path)
    for name, default in ("seconds", 600), ("rate", 100), ("workers", 1):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    asked = questions(model := cdr.Recommender(arguments.runs[0]))
    in_python(model, asked)
    with tempfile.TemporaryDirectory() as folder:
        over_http(
            arguments, list(map(json.dumps, asked)), other_requests(model, asked[0]), Path(folder) / "run"
        )


if __name__ == "__main__":
    main()
