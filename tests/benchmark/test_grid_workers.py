import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import yaml
from grid_fixtures import assert_same_figures, record_stamps, small_task

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.benchmark import runner
from recbole_cdr_plugin.benchmark.grid import read_grid
from recbole_cdr_plugin.benchmark.local import run_on_processes
from recbole_cdr_plugin.benchmark.worker import WORKER_DIED

PATIENCE_SECONDS = 300


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return small_task(tmp_path_factory.mktemp("data")) | {"models": ["PTUPCDR", "CMF"], "seeds": [1, 2, 3]}


@pytest.fixture(scope="module")
def in_one_process(grid, tmp_path_factory):
    return cdr.run_benchmark(grid, tmp_path_factory.mktemp("out"), 0)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def after_the_first_record(monkeypatch, action):
    save, actions = runner.save_record, [action]

    def save_and_act(*arguments):
        save(*arguments)
        while actions:
            actions.pop()()

    monkeypatch.setattr(runner, "save_record", save_and_act)
    return actions


def test_local_workers_give_the_same_figures_when_one_is_killed(grid, in_one_process, monkeypatch):
    others = set(multiprocessing.active_children())
    left = after_the_first_record(
        monkeypatch, lambda: (set(multiprocessing.active_children()) - others).pop().kill()
    )
    assert_same_figures(cdr.run_benchmark(grid, "out", 2), in_one_process)
    assert not left and set(multiprocessing.active_children()) == others


class Fatal:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_cell_that_ends_its_process_fails_alone(grid):
    first, second = read_grid(grid, {}).cells[:2]  # without digests, so that the second is refused at once
    answers = []
    run_on_processes([[replace(first, key=Fatal()), second]], lambda _, answer: answers.append(answer), 1)
    assert answers[0] == WORKER_DIED and "differ" in answers[1]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["Ctrl-C", "kill"])
def test_a_stopped_grid_leaves_no_workers_and_resumes(grid, in_one_process, stop):
    Path("grid.yaml").write_text(yaml.safe_dump(grid | {"seeds": list(range(1, 40))}))
    # A shell starts background jobs, such as this test run perhaps, with Ctrl-C ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += "from recbole_cdr_plugin.cli import run; run()"
    words = [sys.executable, "-c", script, "benchmark", "grid.yaml", "--workers=1"]
    folder = Path("runs/grid")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, start_new_session=True) as command:
        wait_until(lambda: record_stamps(folder) or command.poll() is not None)
        children = psutil.Process(command.pid).children(recursive=True)
        command.kill() if stop == "kill" else os.killpg(command.pid, signal.SIGINT)
        errors = command.communicate(timeout=PATIENCE_SECONDS)[1]
    assert children
    wait_until(lambda: all(map(has_ended, children)))
    if stop == "Ctrl-C":
        assert command.returncode == 130 and "Traceback" not in errors and "failed" not in errors
    finished = record_stamps(folder)
    assert_same_figures(cdr.run_benchmark(grid, folder, 0), in_one_process)
    assert finished and finished.items() <= record_stamps(folder).items()


def test_two_dask_workers_give_the_same_figures_when_one_is_killed(grid, in_one_process, monkeypatch):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback) as dask:
        address = dask.scheduler_address
        words = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny"]
        words += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen(words) for _ in range(2)]
        try:
            wait_until(lambda: len(dask.scheduler.workers) == 2)
            left = after_the_first_record(monkeypatch, workers[0].kill)
            results = cdr.run_benchmark(grid, "out", scheduler=address)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert not left
    assert_same_figures(results, in_one_process)


def test_a_scheduler_that_is_not_there_is_named(grid, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("recbole_cdr_plugin.core.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(cdr.CdrError, match="No Dask scheduler answers"):
        closed.bind(("127.0.0.1", 0))
        cdr.run_benchmark(grid, "out", scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
