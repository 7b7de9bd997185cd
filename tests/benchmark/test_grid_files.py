from pathlib import Path

import pytest

from recbole_cdr_plugin import run_benchmark
from recbole_cdr_plugin.benchmark import local
from recbole_cdr_plugin.benchmark.fingerprint import with_keys
from recbole_cdr_plugin.benchmark.grid import read_grid
from recbole_cdr_plugin.core import extras
from recbole_cdr_plugin.core.errors import CdrError, SettingsError

TASK = {"source_domain": "books", "target_domain": "films"}
GRID = TASK | {"models": ["PTUPCDR", "CMF"]}


def rows(grid, **overrides):
    return [
        (c.label.model, c.label.base, c.label.beta, c.label.seed) for c in read_grid(grid, overrides).cells
    ]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("paper_table", 3 * 3 * (7 * 5 + 2)),
        ("paper_bases", 3 * (5 * 3 * 5 + 2)),
        ("paper_warm_start", 3 * 27),
    ],
)
def test_shipped_grids_have_the_papers_cells(name, cells):
    grid = read_grid(f"{name}.yaml", {"recipe": "paper"})
    assert len(grid.cells) == cells
    assert {c.label.task: c.settings["train_batch_size"] for c in grid.cells if c.label.base} == {
        "Task 1": 256,
        "Task 2": 512,
        "Task 3": 512,
    }
    assert grid.is_warm == (name == "paper_warm_start")


def test_the_grids_behind_the_documented_results_are_valid():
    files = list((Path(__file__).parents[2] / "benchmarks").glob("real_*.yaml"))
    assert files and all(read_grid(file, {}).cells for file in files)


def test_baselines_and_a_control_are_added():
    assert rows(GRID, seeds=[1, 2], models="PTUPCDR") == [
        ("PTUPCDR", "MF", 0.2, 1),
        ("PTUPCDR, shuffled", "MF", 0.2, 1),
        ("PTUPCDR", "MF", 0.2, 2),
        ("PTUPCDR, shuffled", "MF", 0.2, 2),
        ("Mean", "", 0.2, 1),
        ("Bias", "", 0.2, 1),
    ]


def test_only_models_that_take_a_base_run_on_each():
    models = ["EMCDR", "GMF", {"model": "BPR", "seeds": [7]}]
    found = rows(TASK, models=models, base_models="MF,DNN", objective="ranking", control=False, seed=1)
    assert [(model, base, seed) for model, base, _, seed in found] == [
        ("EMCDR", "MF", 1),
        ("EMCDR", "DNN", 1),
        ("GMF", "GMF", 1),
        ("BPR", "", 7),
        ("Popularity", "", 1),
    ]


def test_nearer_settings_win():
    Path("task.yaml").write_text("{source_domain: a, target_domain: b, epochs: 1, als_sweeps: 1}")
    keys = ["als_sweeps", "epochs", "embedding_size", "history_length", "stopping_step"]
    grid = dict.fromkeys(keys[1:], 2) | {
        "tasks": [{"config_files": "task.yaml", **dict.fromkeys(keys[2:], 3)}],
        "models": [{"model": "PTUPCDR", **dict.fromkeys(keys[3:], 4)}],
    }
    settings = read_grid(grid, {"stopping_step": 5}).cells[0].settings
    assert [settings[key] for key in keys] == [1, 2, 3, 4, 5]


def test_own_domains_replace_a_grids_tasks():
    cells = read_grid("paper_table.yaml", TASK | {"test_ratio": 0.3}).cells
    assert {cell.label.split for cell in cells} == {("books to films", 0.3)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": ["PTUPCRD"]}, "Did you mean 'PTUPCDR'"),
        ({"models": []}, "needs models"),
        ({"models": ["CMF", "CMF"]}, "its own `name`"),
        ({"models": [3]}, "a name or a mapping"),
        ({"models": ["BPR"]}, "only ranks"),
        ({"models": [{"model": "CMF", "split_seed": 1}]}, "same questions"),
        ({"models": [{"model": "CMF", "tasks": ["other"]}]}, "Unknown task"),
        ({"test_ratioes": [0.2]}, "Did you mean 'test_ratios'"),
        ({"test_ratios": [0.2, 0]}, "nobody to test"),
        ({"test_ratios": [0.2, 0.5], "test_users": "u.csv"}, "same split"),
        ({"seeds": []}, "empty"),
        ({"seeds": ["a"]}, "whole number"),
        ({"seeds": [1], "seed": 2}, "either seed or seeds"),
        ({"control": ["EMCDR"]}, "model in control"),
        ({"metric": "NDCG@10"}, "metric to compare on"),
        ({"objective": "rank"}, "Did you mean 'ranking'"),
        ({"nproc": 2}, "does not apply"),
        ({"target_domain": None}, "needs tasks"),
        ({"tasks": [{"name": "a"}, {"name": "b", "objective": "ranking"}]}, "same objective"),
        ({}, "cdr convert FILE --domain=books"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(change, message):
    with pytest.raises(CdrError, match=message):
        run_benchmark(GRID | change, "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("place", [{"workers": -1}, {"workers": 2, "scheduler": "tcp://127.0.0.1:1"}])
def test_a_bad_place_to_run_is_refused(place):
    with pytest.raises(SettingsError, match="workers"):
        run_benchmark(GRID, **place)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(SettingsError, match=r"pip install 'recbole_cdr_plugin\[cluster\]'"):
        run_benchmark(GRID, scheduler="tcp://127.0.0.1:1")


@pytest.fixture
def files():
    for name in TASK.values():
        Path("atomic_data", name).mkdir(parents=True)
        Path("atomic_data", name, f"{name}.inter").write_text("user_id:token\titem_id:token\nu\ti\n")


def test_a_key_follows_contents_and_not_places(files):
    def key(**overrides):
        return with_keys(read_grid(GRID, overrides).cells)[0].key

    seen = [key(), key(epochs=3), key(seed=1)]
    Path("atomic_data/books/books.item").write_text("item_id:token\ni\n")
    seen.append(key())
    for user in "uv":
        Path("users.csv").write_text(f"user_id\n{user}\n")
        seen.append(key(test_users="users.csv"))
    assert len(set(seen)) == len(seen)
    Path("atomic_data").rename("moved")
    assert key(data_path="moved") == seen[3]


def test_workers_are_spread_over_the_gpus(files, monkeypatch):
    def gpus(workers=None, **overrides):
        groups = [[cell] for cell in read_grid(GRID, overrides).cells]
        return [gpu for _, gpu in local.plan_workers(groups, workers)]

    monkeypatch.setattr(local, "visible_gpus", lambda: 3)
    monkeypatch.setattr(local, "IDLE_BYTES", 1)
    assert gpus() == [0, 1, 2]
    assert gpus(4) == [0, 1, 2, 0]
    assert gpus(gpu_id=[2, 1]) == [2, 1]
    assert gpus(2, use_gpu=False) == [None, None]
    monkeypatch.setattr(local, "IDLE_BYTES", 2**60)
    assert gpus() == [0]
