"""`evaluate`, outside answers in a grid, and searches."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import clubs, ndcg, planted, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.benchmark.tables import published_sections
from recbole_cdr_plugin.cli import main


@pytest.fixture(scope="module")
def cold(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    source, target = clubs()
    is_test = target.user_id.str[1:].astype(int) < 80
    target[is_test].to_csv(folder / "test.csv", index=False)
    task = write(folder, source, target[~is_test]) | {
        "objective": "ranking",
        "test_file": str(folder / "test.csv"),
    }
    return task, cdr.train("CMF", **task, output_dir=folder / "run"), target[is_test], target[~is_test]


def test_a_saved_run_gets_the_figures_of_its_own_test(cold):
    task, run, _, _ = cold
    assert main(["evaluate", str(run.folder), f"--test_file={task['test_file']}", "--output=out.json"]) == 0
    result = json.loads(Path("out.json").read_text())
    assert result["test_result"] == run.result["test_result"]
    low, high = result["intervals"]["ndcg@10"]
    assert low < result["test_result"]["ndcg@10"] < high
    assert result["difference"]["ndcg@10"]["interval"][0] > 0


def test_training_rows_are_refused(cold):
    _, run, test, train = cold
    with pytest.raises(cdr.CdrError, match="2 rows of the test file are training rows"):
        cdr.evaluate(run.folder, test_file=pd.concat([test, train[:2]]))


def test_another_tools_lists_are_judged_as_they_are(cold):
    _, run, test, train = cold
    lists = run.recommender.recommend(test)[50:]
    lists.loc[lists["rank"] == 1, "item_id"] = "sold out"
    for training in {}, {"train_file": train}, {"run": run.folder}:
        result = cdr.evaluate(lists=lists.sample(frac=1, random_state=0), test_file=test, **training)
        assert result["test_result"]["ndcg@10"] == pytest.approx(ndcg(lists, test), abs=1e-4)
        assert bool(result["baselines"]) == bool(training)


def test_another_tools_predictions_must_be_complete(cold):
    test = cold[2]
    predictions = test[["user_id", "item_id"]].assign(prediction=np.linspace(1, 5, len(test)))
    result = cdr.evaluate(predictions=predictions[::-1], test_file=test)["test_result"]
    assert result["mae"] == pytest.approx((predictions.prediction - test.rating).abs().mean(), abs=1e-4)
    with pytest.raises(cdr.CdrError, match="1 of the 480 test rows have no prediction"):
        cdr.evaluate(predictions=predictions[1:], test_file=test)


def test_outside_lists_and_published_figures_are_rows_of_a_table(cold):
    task, run, test, _ = cold
    run.recommender.recommend(test, 20).to_csv("theirs.csv", index=False)
    published = {"source": "A paper", "Printed": {"ndcg@10": 0.1234}}
    grid = {"tasks": [task | {"published": published}], "models": [{"lists": "theirs.csv"}, "CMF"]}
    results = cdr.run_benchmark(
        grid | {"control": False, "table_metrics": ["ndcg@10", "recall@10"]}, "out", 0
    )
    figures = results.table.set_index("model")["ndcg@10"]
    assert figures["theirs"] == figures["CMF"] > figures["Popularity"]
    assert all(word in str(results) for word in ("A paper", "Printed", "0.1234"))
    assert "\\label{" in next(Path("out").glob("*.tex")).read_text()


def test_a_search_is_decided_on_validation():
    task = write("data", *planted(200, 40, 12)) | {"control": False}
    values = [1e4, 3.0]
    alone = [{"model": "CMF", "reg_weight": value, "name": str(value)} for value in values]
    models = [*alone, {"model": "CMF", "reg_weight": values}]
    cells = cdr.run_benchmark(task | {"models": models}, "out", 0).cells.set_index("model")
    best = cells.loc[list(map(str, values))]["valid rmse"].idxmin()
    assert best == "3.0" and list(cells.loc["CMF", ["valid rmse", "rmse"]]) == list(
        cells.loc[best, ["valid rmse", "rmse"]]
    )


def test_published_figures_stand_under_their_own_tasks():
    ours = {("A", "x"): 0.1, ("A", "y"): 0.2, ("B", "x"): 0.3, ("B", "y"): 0.4}
    table = pd.DataFrame(
        {"task": task, "model": model, "ndcg@10": value, "base": "", "beta": None, "role": "method"}
        for (task, model), value in ours.items()
    )
    published = {task: {"source": "", "z": {"ndcg@10": value}} for task, value in (("B", 0.6), ("A", 0.5))}
    (shown,) = published_sections(table, published)[0].tables
    assert shown.header == ["model", "B", "A"]
    assert shown.rows == [
        ["x", "0.3000", "0.1000"],
        ["y", "0.4000", "0.2000"],
        ["z, as published", "0.6000", "0.5000"],
    ]
