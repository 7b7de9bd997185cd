import json
import subprocess
import sys
from pathlib import Path

import pytest
from synthetic import planted, write

from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.settings.words import parse_settings

ROOT = Path(__file__).parents[2]


def flags(task):
    return [f"--{key}={value}" for key, value in task.items()]


def test_words_become_settings_and_nothing_is_evaluated():
    words = [
        "--seed",
        "3",
        "--source_domain=007,1e3",
        "--target_domain=2024-1",
        "--learning_rate=1e-3",
        "--overwrite",
    ]
    words += [
        "--threshold={rating: 4}",
        "--topk=[5,10]",
        "--a=1/0",
        "--b=x=y",
        "--c=None",
        "--val_interval=[1,5]x",
    ]
    assert list(parse_settings(words).values()) == [
        *(3, ["007", "1e3"], "2024-1", 0.001, True),
        *({"rating": 4}, [5, 10], "1/0", "x=y", None, "[1,5]x"),
    ]


@pytest.mark.parametrize("model", ["Mean", "Pop"])
def test_a_value_that_is_code_does_not_run(task, model):
    code = "open('ran', 'w').close()"
    words = ["train", f"--model={model}", "--dataset=films", f"--data_path={task['data_path']}"]
    assert main([*words, f"--wandb_project={code}"]) == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model=ptupcdr", "Did you mean 'PTUPCDR'"),
        ("--model=LigthGCN", "Did you mean 'LightGCN'"),
        ("--embeding_size=3", "Did you mean 'embedding_size'"),
        ("--recipe=papr", "Did you mean 'paper'"),
        ("--embedding_size=ten", "whole number from 1 to 256"),
        ("--test_ratio=20", "from 0 to 0.99"),
        ("--test_ratio=0.0001", "Too few shared users"),
        ("--config_files=task_1.yaml", "Did you mean 'task1.yaml'"),
        ("--metrics=NDCG", "objective rating"),
        ("--valid_metric=NDCG@10", "not among the metrics"),
        ("--recipe=paper --objective=ranking", "ratings only"),
        ("--recipe=paper --learning_rate=1e30", "diverged"),
        ("--learning_rate=1e30", "diverged"),
        ("--weight_decay=0.1", "does not apply"),
        ("--user_inter_num_interval=[5,inf)", "--k_core"),
        ("--model=BPR --metrics=MAE", "not ratings"),
        ("--model=FM --objective=rating", "probabilities"),
        ("--model=SASRec", "Only general and context-aware"),
        ("--model=DIFSR", "history_encoder"),
        ("--dataset=films", "either dataset"),
        ("--seed=1 --seed=2", "twice"),
        ("--base_model=FM --item_attributes=brand", "'brand'"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(task, words, message, capsys):
    assert main(["train", *flags(task), "--output_dir=run", *words.split()]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("cdr: ") and message in last
    assert not Path("run").exists()


def test_a_missing_domain_and_a_bad_rating_are_named(tmp_path, capsys):
    task = write(tmp_path / "data", *planted(20, 10, 3))
    assert main(["train", *flags(task | {"target_domain": "flims"})]) == 1
    assert "Did you mean 'films'" in capsys.readouterr().err
    with open(tmp_path / "data/films/films.inter", "a") as file:
        file.write("u1\tt1\tnan\t1\n")
    assert main(["train", *flags(task)]) == 1
    assert "line 62, has a rating that is no number" in capsys.readouterr().err


def test_a_run_is_overwritten_only_when_asked(task, capsys):
    words = ["train", *flags(task), "--output_dir=run"]
    assert main([*words, "--model=Mean"]) == 0
    Path("run/notes.txt").write_text("mine")
    assert main([*words, "--model=Bias"]) == 1
    assert json.loads(Path("run/result.json").read_text())["model"] == "Mean"
    assert main([*words, "--model=Bias", "--overwrite", "--test_ratio=0"]) == 0
    assert json.loads(Path("run/result.json").read_text())["model"] == "Bias"
    names = {path.name for path in Path("run").glob("[!.]*")}
    assert names == {
        "result.json",
        "train.log",
        "model.json",
        "model.safetensors",
        "tensorboard",
        "notes.txt",
    }


def test_the_same_seed_gives_the_same_model_in_a_new_process(task, rating_run, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "123")
    command = [
        sys.executable,
        ROOT / "run_recbole.py",
        "--model=PTUPCDR",
        *flags(task),
        "--output_dir",
        "run",
    ]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert [line.split()[0] for line in printed.splitlines()[1:4]] == ["PTUPCDR", "Mean", "Bias"]
    assert (
        Path("run/model.safetensors").read_bytes() == (rating_run.folder / "model.safetensors").read_bytes()
    )
    assert sorted(path.name for path in Path().iterdir()) == ["run"]


def test_help_and_predict_do_not_import_torch(rating_run):
    Path("pairs.csv").write_text("USER;Item\nu1;t1\n")
    code = f"""
import sys
from recbole_cdr_plugin.cli import main
main([])
assert not {{"numpy", "torch"}} & set(sys.modules)
main(["predict", {str(rating_run.folder)!r}, "--pairs=pairs.csv"])
assert not {{"numba", "torch", "recbole"}} & set(sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert "user_id,item_id,prediction,basis\nu1,t1," in printed


def test_demo(capsys):
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()
    rmse = {line.split()[0]: float(line.split()[2]) for line in lines[1:8]}
    assert lines[8].split() == ["title", "because"] and len(lines[10:]) == 6
    assert list(rmse) == ["PTUPCDR", "LinearBridge", "EMCDR", "CMF", "TGT", "Mean", "Bias"]
    assert rmse["PTUPCDR"] < 0.95 * rmse["Bias"] < rmse["Mean"]
