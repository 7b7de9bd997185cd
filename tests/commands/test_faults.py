"""Kills, full disks, rivals and damaged files: what was there stays whole, and nothing half is read."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.core.folder import RESULT, run_file, writing_run

FIXTURES = Path(__file__).parents[1] / "fixtures"
PAIRS = pd.DataFrame({"user_id": ["u1"], "item_id": ["t1"]})


class Killed(BaseException):
    pass


@contextmanager
def killed_at(step, copy_to):
    """Copy the current folder just before the `step`-th change to it, as a kill would leave it."""
    calls = count()

    def guarded(real):
        def call(*arguments, **options):
            if next(calls) == step:
                shutil.copytree(".", copy_to)
                raise Killed
            return real(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, guarded(getattr(os, name)))
        if hasattr(Path, "_accessor"):  # Python 3.10 binds these when pathlib is imported
            for name in ("rename", "unlink"):
                patch.setattr(Path._accessor, name, getattr(os, name))
        yield


def states_after_kills(words, tmp_path_factory):
    """Every state in which a kill can leave the current folder."""
    before = shutil.copytree(".", tmp_path_factory.mktemp("before") / "files")
    for step in count():
        left = tmp_path_factory.mktemp("killed") / "files"
        os.chdir(shutil.copytree(before, tmp_path_factory.mktemp("work") / "files"))
        try:
            with killed_at(step, left):
                assert main(words) == 0
        except Killed:
            yield left
        else:
            assert step > 1
            return


@contextmanager
def disk_full_after(n_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def files_in(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()
    }


def training(task, *more):
    return [
        "train",
        *(f"--{key}={value}" for key, value in task.items()),
        "--output_dir=run",
        "--overwrite",
        *more,
    ]


@pytest.fixture
def writers(rating_run, frames):
    """Commands that each replace a file which is already there."""
    frames[0].to_csv("ratings.csv", index=False)
    for path in ("out.csv", "out/users.parquet", "out/items.parquet", "atomic_data/d/d.inter"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text("old")
    run = str(rating_run.folder)
    return {
        "convert": ["convert", "ratings.csv", "--domain=d"],
        "predict": ["predict", run, "--pairs=ratings.csv", "--output=out.csv"],
        "recommend": ["recommend", run, "--users=ratings.csv", "--output=out.csv"],
        "explain": ["explain", run, "--users=ratings.csv", "--output=out.csv"],
        "export": ["export", run, "--output_dir=out"],
    }


COMMANDS = ["convert", "predict", "recommend", "explain", "export"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_leaves_each_file_old_or_new(writers, command, tmp_path_factory):
    old = files_in(".")
    states = [files_in(left) for left in states_after_kills(writers[command], tmp_path_factory)]
    new = files_in(".")
    assert new != old and new.keys() == old.keys()
    assert all(state.keys() == old.keys() and state[p] in (old[p], new[p]) for state in states for p in old)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_leaves_the_old_files(writers, command, capsys):
    assert main(["recommend", writers["export"][1], "--user=u1"]) == 0  # kernels are compiled and cached
    before = files_in(".")
    with disk_full_after(3000):
        status = main(writers[command])
    assert status == 1 and "too large" in capsys.readouterr().err
    assert files_in(".") == before and not list(Path().rglob("*.partial"))


def test_a_killed_training_leaves_one_whole_run(task, tmp_path_factory):
    assert main(training(task, "--model=Mean")) == 0
    seen = set()
    for left in states_after_kills(training(task, "--model=Bias", "--test_ratio=0"), tmp_path_factory):
        model = cdr.Recommender(left / "run").settings["model"]
        assert json.loads(run_file(left / "run", RESULT).read_text())["model"] == model
        seen.add(model)
        cdr.train("Mean", **task, output_dir=left / "run", overwrite=True)
        assert cdr.Recommender(left / "run").settings["model"] == "Mean"
    assert seen == {"Mean", "Bias"}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("room", [0, 300, 20_000])
def test_training_on_a_full_disk_says_so_and_keeps_the_old_run(task, room, capsys):
    assert main(training(task, "--model=TGT")) == 0
    before = files_in("run")
    with disk_full_after(room):
        status = main(training(task, "--model=TGT", "--seed=1"))
    printed = capsys.readouterr().err
    assert status == 1 and "too large" in printed and "Traceback" not in printed
    assert files_in("run") == before and not list(Path("run").glob(".incoming*"))


def test_runs_in_the_same_second_do_not_collide(task, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda *_: "now")
    assert cdr.train("Mean", **task).folder != cdr.train("Mean", **task).folder


def test_of_two_runs_into_one_folder_both_are_kept():
    with pytest.raises(cdr.CdrError, match="Another run finished"), writing_run(Path("run"), False) as slow:
        (slow / RESULT).write_text("slow")
        with writing_run(Path("run"), False) as quick:
            (quick / RESULT).write_text("quick")
    assert sorted(path.read_text() for path in Path().glob(f"run*/{RESULT}")) == ["quick", "slow"]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-9], "model.safetensors is missing, truncated or altered"),
        ("model.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "model.safetensors is missing"),
        ("model.json", lambda data: data[:200], "model.json is truncated"),
        ("model.json", lambda data: data.replace(b'"PTUPCDR"', b'"EMCDR"'), "model.json was altered"),
        (
            "model.json",
            lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'),
            "newer format 3",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(rating_run, name, damage, message):
    path = Path(shutil.copytree(rating_run.folder, "run")) / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(cdr.CdrError, match=message):
        cdr.Recommender("run")


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format_*/*/")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_models_of_every_released_format_give_their_answers(folder):
    """Never rewrite these: a change that breaks them needs a new format and a migration."""
    wanted = pd.read_csv(folder / "answers.csv")
    found = cdr.Recommender(folder).recommend(wanted, 3, history=folder / "history.csv")
    assert found.drop(columns="score").equals(wanted.drop(columns="score"))
    np.testing.assert_allclose(found.score, wanted.score, atol=1e-3)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_process_leaves_no_run(task, interruption):
    words = training(task, "--recipe=paper", "--model=EMCDR", "--epochs=300", "--mapping_batch_size=1")
    restore = f"import signal, runpy; signal.signal({signal.SIGINT.value}, signal.default_int_handler)"
    start = [sys.executable, "-c", f"{restore}; runpy.run_module('recbole_cdr_plugin', run_name='__main__')"]
    with subprocess.Popen([*start, *words], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("target:"))
        process.send_signal(interruption)
        rest = process.stderr.read()
    with pytest.raises(cdr.CdrError, match="no finished run"):
        cdr.Recommender("run")
    if interruption == signal.SIGINT:
        assert process.returncode == 130 and "Traceback" not in rest and not Path("run").exists()


def test_a_first_run_from_a_read_only_install(task):
    package = Path(
        shutil.copytree(
            Path(cdr.__file__).parent, "site/recbole_cdr_plugin", ignore=shutil.ignore_patterns("__pycache__")
        )
    )
    for folder in [package, *package.glob("*/")]:  # a file in its place stops root too
        if folder.is_dir():
            (folder / "__pycache__").touch()
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "PYTHONPATH": "site"}
    before = files_in("site")
    subprocess.run(
        [sys.executable, "-m", "recbole_cdr_plugin", *training(task)], env=os.environ | nowhere, check=True
    )
    assert files_in("site") == before
    assert len(cdr.Recommender("run").predict(PAIRS)) == 1
