import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from grid_fixtures import assert_same_figures, record_stamps, small_task

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.benchmark import fingerprint, runner
from recbole_cdr_plugin.cli import main

MODELS = ["PTUPCDR", "EMCDR", "TGT"]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return small_task(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def results(task, tmp_path_factory):
    return cdr.run_benchmark(task | {"models": MODELS, "seeds": [1, 2]}, tmp_path_factory.mktemp("out"), 0)


def rows_of_a_separate_run(task, model, **settings):
    run = cdr.train(model, **task, **settings, tensorboard_dir=False)
    return run.result["test_result"], pd.read_parquet(run.folder / "test_rows.parquet")


def test_figures_and_breakdowns_are_those_of_separate_runs(task, results):
    separate = [rows_of_a_separate_run(task, "EMCDR", seed=seed) for seed in (1, 2)]
    figures = pd.DataFrame(tested for tested, _ in separate)
    assert results.cells.query("model == 'EMCDR'")[["mae", "rmse"]].values.tolist() == figures.values.tolist()
    row = results.table.set_index("model").loc["EMCDR"]
    assert (row["rmse"], row["rmse sd"]) == (figures["rmse"].mean(), figures["rmse"].std())

    groups = results.breakdown.query("model == 'EMCDR'")
    assert groups.groupby("by")["count"].sum().to_dict() == {"source history": 24, "item popularity": 240}
    for group in groups.to_dict("records"):
        column = "source_rows" if group["by"] == "source history" else "item_training_rows"
        parts = [rows[rows[column].between(group["from"], group["to"])] for _, rows in separate]
        wanted = np.mean([np.sqrt(((p["prediction"] - p["rating"]) ** 2).mean()) for p in parts])
        assert group["value"] == pytest.approx(wanted, rel=1e-5)


def test_each_method_is_held_against_the_best_other(results):
    table = results.table.set_index("model")
    best, second = table[table["role"] != "control"]["rmse"].nsmallest(2).index
    assert table["against"].to_dict() == dict.fromkeys(table.index, best) | {
        best: second,
        "PTUPCDR, shuffled": "PTUPCDR",
    }
    wanted = table["rmse"] - table["rmse"][table["against"]].to_numpy()
    assert table["difference"].to_numpy() == pytest.approx(wanted.to_numpy(), abs=2e-4)
    gain = 100 * (1 - table["rmse"] / table["rmse"][["Mean", "Bias"]].min())
    assert table["gain"].to_numpy() == pytest.approx(gain.to_numpy(), abs=0.02)
    assert table.loc["PTUPCDR, shuffled", "difference low"] > 0  # the planted transfer is real


def test_common_stages_are_fitted_once(results):
    """Both take PTUPCDR's target stages, and with them the very cost of that one fit."""
    costs = {(label.model, label.seed): r.result["seconds"] for label, r in results.records.items()}
    for stage in ("target", "target refit"):
        assert all(costs["EMCDR", seed][stage] == costs["TGT", seed][stage] for seed in (1, 2))


def test_per_user_list_scores_average_to_recboles(task):
    metrics = ["Recall", "NDCG", "MRR", "Hit", "Precision", "MAP", "ItemCoverage"]
    grid = task | {"models": ["EMCDR", "BPR"], "objective": "ranking", "metrics": metrics, "topk": [3, 12]}
    results = cdr.run_benchmark(grid, "out", 0, valid_metric="NDCG@12", control=False)
    assert list(results.table["model"]) == ["EMCDR", "BPR", "Popularity"] and results.metric == "ndcg@12"
    for record in results.records.values():
        tested = {k: v for k, v in record.result["test_result"].items() if "coverage" not in k}
        assert len(tested) == 12
        assert {k: record.arrays[f"user.{k}"].mean() for k in tested} == pytest.approx(tested, abs=6e-5)
    best = results.table.loc[results.table["ndcg@12"].idxmax()]
    assert best["difference"] > 0


def test_warm_start_is_compared_on_the_warm_figure(task):
    results = cdr.run_benchmark(task | {"models": ["CMF"], "warm_start": True}, "out", 0, control=False)
    table = results.table.set_index("model")
    warm = cdr.train("CMF", **task, warm_start=True, tensorboard_dir=False).result["warm_start"]
    assert table.loc["CMF", ["cold rmse", "warm rmse"]].tolist() == [
        warm[s]["rmse"] for s in ("cold", "warm")
    ]
    rival = table.loc[table.loc["CMF", "against"], "warm rmse"]
    assert table.loc["CMF", "difference"] == pytest.approx(warm["warm"]["rmse"] - rival, abs=2e-4)


def test_only_missing_damaged_and_stale_cells_run_again(tmp_path, monkeypatch):
    grid, folder = small_task(tmp_path / "data") | {"models": ["TGT"], "control": False}, Path("out")

    def written(**settings):
        before = record_stamps(folder)
        results = cdr.run_benchmark(grid, folder, 0, **settings)
        return len(record_stamps(folder).items() - before.items()), results

    count, first = written()
    assert (count, written()[0], written(metric="MAE")[0], written(seeds=[2020, 1])[0]) == (3, 0, 0, 1)
    record = folder / "cells" / f"{next(iter(first.manifest.keys.values()))}.npz"
    record.write_bytes(record.read_bytes()[:500])
    count, mended = written()
    assert count == 1
    assert_same_figures(first, mended)

    ratings = tmp_path / "data/films/films.inter"
    status, edited = ratings.stat(), ratings.with_name("edited")
    edited.write_text(ratings.read_text().replace("\t3.5\t", "\t1.5\t"))
    os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
    edited.replace(ratings)
    count, changed = written()
    assert count == 3 and (changed.cells["rmse"] != first.cells["rmse"]).all()
    monkeypatch.setattr(fingerprint, "code_digest", lambda: "other code")
    assert written()[0] == 3


def test_data_that_changes_during_a_grid_is_not_recorded(task, tmp_path, monkeypatch):
    data = shutil.copytree(task["data_path"], tmp_path / "data")
    save = runner.save_record

    def save_and_edit(*arguments):
        save(*arguments)
        with open(data / "films/films.inter", "a") as file:
            file.write("u1\tnew\t3\t1\n")

    monkeypatch.setattr(runner, "save_record", save_and_edit)
    results = cdr.run_benchmark(task | {"models": ["Mean"]}, "out", 0, data_path=data)
    assert [label.model for label, cause in results.failures.items() if "differ" in cause] == ["Bias"]


def test_a_failed_cell_is_listed_and_the_others_run(task, capsys):
    Path("grid.yaml").write_text(
        "models: [{model: CMF, base_model: FM, item_attributes: [colour]}, TGT]\ncontrol: False"
    )
    words = [f"--{key}={value}" for key, value in task.items()]
    assert main(["benchmark", "grid.yaml", "--workers=0", *words]) == 1
    printed = capsys.readouterr()
    assert "CMF on FM, seed 2020  item_attributes names 'colour'" in printed.out
    assert "1 of the cells failed" in printed.err
    assert list(pd.read_csv("runs/grid/table.csv")["model"]) == ["TGT", "Mean", "Bias"]


def test_a_grid_in_which_all_fails_says_why(task):
    results = cdr.run_benchmark(task | {"models": ["TGT"], "test_ratio": 0.99}, "out", 0)
    assert len(results.failures) == 4 and "Too few shared users" in str(results)
    with pytest.raises(cdr.CdrError, match="No cell has finished"):
        cdr.write_report("out")


def test_two_grids_cannot_share_a_folder(task):
    Path("out").mkdir()
    with FileLock("out/.lock"), pytest.raises(cdr.CdrError, match="Another benchmark"):
        cdr.run_benchmark(task | {"models": ["TGT"]}, "out")
