"""The plugin through RecBole's own functions."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from recbole.config import Config
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.quick_start import load_data_and_model, objective_function, run_recbole
from recbole.trainer import HyperTuning, Trainer
from recbole.utils import get_model, get_trainer
from safetensors.numpy import load_file
from synthetic import experiment, vectors
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.runs.outputs import tested_rows as rows_tested
from recbole_cdr_plugin.settings.models import MODELS

QUIET = {"state": "error", "show_progress": False}


@pytest.fixture(autouse=True)
def no_wait_for_cpu_load(monkeypatch):
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: 0.0)


@pytest.mark.parametrize("name", MODELS)
def test_models_and_trainers_are_found_by_name(name):
    model = get_model(name)
    assert issubclass(model, AbstractRecommender) and model.__name__ == name
    assert issubclass(trainer := get_trainer(model.type, name), Trainer) and trainer is not Trainer


def test_stock_names_are_left_alone():
    assert get_model("FM").__module__ == "recbole.model.context_aware_recommender.fm"
    assert get_trainer(get_model("BPR").type, "BPR") is Trainer
    assert "recipe" not in Config("BPR", "ml-100k")


@pytest.mark.parametrize(
    "chosen", [{}, {"recipe": "paper", "epochs": 2}, {"objective": "ranking", "embedding_size": 4}]
)
def test_run_recbole_gives_the_figures_of_cdr_train_and_reloads(task, chosen):
    Path("task.yaml").write_text(yaml.safe_dump(task | chosen | QUIET))
    result = run_recbole(model="PTUPCDR", config_file_list=["task.yaml"])
    assert result["test_result"] == cdr.train("PTUPCDR", "task.yaml").result["test_result"]
    config, model, _, _, _, test = load_data_and_model(next(Path("saved").glob("*.pth")))
    trainer = get_trainer(config["MODEL_TYPE"], "PTUPCDR")(config, model)
    assert trainer.evaluate(test, load_best_model=False) == result["test_result"]
    # RecBole's own loop and collector, on the same weights
    assert dict(Trainer.evaluate(trainer, test, load_best_model=False)) == pytest.approx(
        result["test_result"], abs=2e-4
    )


def test_tensorboard_shows_each_stage(rating_run):
    tags = EventAccumulator(str(rating_run.folder / "tensorboard")).Reload().Tags()["scalars"]
    assert {"source/loss", "target/loss", "bridge/loss", "bridge/valid"} <= set(tags)


def test_hyper_tuning_searches_two_settings(task):
    Path("fixed.yaml").write_text(yaml.safe_dump({"model": "PTUPCDR", "epochs": 1, **task, **QUIET}))
    space = {"choice": {"embedding_size": [1, 4], "history_length": [5, 20]}}
    tuning = HyperTuning(objective_function, params_dict=space, fixed_config_file_list=["fixed.yaml"])
    tuning.run()
    assert len(tuning.params2result) == 4
    assert tuning.best_params["embedding_size"] == 4  # the planted taste has two dimensions


def test_shipped_configs_are_found_and_a_local_one_wins():
    assert Config("PTUPCDR", config_file_list=["task1.yaml"])["target_domain"] == "CDs_and_Vinyl"
    Path("task1.yaml").write_text("source_domain: a\ntarget_domain: b\n")
    assert Config("PTUPCDR", config_file_list=["task1.yaml"])["dataset"] == "a-to-b"


@pytest.mark.parametrize("name", ["MF", "GMF", "DNN"])
def test_bases_predict_real_ratings_on_an_ordinary_dataset(task, name):
    given = {"dataset": "films", "data_path": task["data_path"], "show_progress": False}
    result, run = run_recbole(name, config_dict=dict(given)), cdr.train(name, **given)
    assert result["test_result"] == run.result["test_result"]
    assert 0.25 < result["test_result"]["rmse"] < 0.8 * run.result["baselines"]["Bias"]["rmse"]
    assert len(cdr.Recommender(run.folder).recommend(["u1"])) == 10


def test_bases_rank_on_an_ordinary_dataset(task):
    result = cdr.train(
        "MF", dataset="films", data_path=task["data_path"], objective="ranking", embedding_size=2
    ).result
    assert result["test_result"]["ndcg@10"] > result["baselines"]["Popularity"]["ndcg@10"]


@pytest.mark.parametrize("name", ["BPR", "NeuMF", "LightGCN", "ItemKNN", "EASE", "FM"])
def test_stock_models_rank_target_items_for_our_test_users(task, name):
    run, ours = experiment(name, **task, epochs=1), experiment("Popularity", **task)
    assert rows_tested(run)[["user_id", "item_id"]].equals(rows_tested(ours)[["user_id", "item_id"]])
    assert run.outcome.lists.min() > 0
    assert run.result["test_result"]["precision@10"] == pytest.approx(run.outcome.hits.mean(), abs=1e-4)
    assert run.result["baselines"]["Popularity"] == ours.result["test_result"]
    assert (
        run.model.estimator.interactions.take(run.test.histories.users).items.min() > 60
    )  # only their source rows


def test_an_ordinary_dataset_runs_as_in_recbole(task, capsys):
    settings = {"data_path": task["data_path"], "epochs": 1, **QUIET}
    Path("own.yaml").write_text(yaml.safe_dump({"dataset": "films", **settings}))
    assert (
        main(["train", "-m", "BPR", "--config_files", "own.yaml", "--topk=[5]", "--valid_metric", "NDCG@5"])
        == 0
    )
    wanted = run_recbole("BPR", "films", config_dict={**settings, "topk": [5], "valid_metric": "NDCG@5"})
    assert f"{wanted['test_result']['ndcg@5']:.4f}" in capsys.readouterr().out
    assert list(Path("saved").glob("BPR-*.pth"))


TWO_RANKS = """
import os, torch
from synthetic import experiment, vectors
from safetensors.numpy import save_file
for recipe in ("tuned", "paper"):
    run = experiment(**{settings}, recipe=recipe)
    state = run.model.estimator.state() | dict(user_vectors=vectors(run)[0])
    save_file(state, f"{{recipe}}{{os.environ['RANK']}}.safetensors")
"""


def test_two_processes_end_with_one_process_s_weights(task, monkeypatch):
    settings = {**task, "epochs": 1, "meta_batch_size": 512, "train_batch_size": 512}
    Path("both.py").write_text(TWO_RANKS.format(settings=settings))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--rdzv_backend=c10d",
        "--rdzv_endpoint=127.0.0.1:0",
    ]
    subprocess.run([sys.executable, *launch, "--local_addr=127.0.0.1", "both.py"], check=True, timeout=300)
    for recipe in ("tuned", "paper"):
        first, second = (load_file(f"{recipe}{rank}.safetensors") for rank in (0, 1))
        assert all((first[name] == second[name]).all() for name in first)
        alone = torch.as_tensor(vectors(experiment(**settings, recipe=recipe))[0])
        torch.testing.assert_close(torch.as_tensor(first["user_vectors"]), alone, atol=5e-3, rtol=0)


def test_nproc_writes_one_run_with_one_process_s_metrics(task, unused_port):
    cdr.train(**task, epochs=2, nproc=2, ip="127.0.0.1", port=unused_port, output_dir="run")
    together = json.loads(Path("run/result.json").read_text())["test_result"]
    assert together == pytest.approx(experiment(**task, epochs=2).result["test_result"], abs=1e-3)


def test_two_processes_share_crossranks_factors_and_neighbours(task, unused_port):
    task = task | {"objective": "ranking", "test_ratio": 0, "valid_ratio": 0}
    together = cdr.train("CrossRank", **task, nproc=2, ip="127.0.0.1", port=unused_port).recommender
    alone = cdr.train("CrossRank", **task, output_dir=False).recommender
    assert together.recommend(["u1", "u2"]).equals(alone.recommend(["u1", "u2"]))
