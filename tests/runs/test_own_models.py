"""The classes of docs/extending.md, and a RecBole model, from a folder of the user's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.quick_start import run_recbole
from recbole.trainer import Trainer
from recbole.utils import get_model

import recbole_cdr_plugin as cdr

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
MODULES = {name: code for code, name in re.findall(r"(?s)```python\n(# (my_\w+\.py).*?)```", PAGE)}
MODULES["my_recbole.py"] = """
from recbole.model.general_recommender import bpr

class BPR(bpr.BPR):
    def __init__(self, config, dataset):
        config["embedding_size"] = config["my_width"] or 8
        super().__init__(config, dataset)
"""
OWN = {
    "my_bridge:Gated": {"gate_size": 4, "epochs": 1},
    "my_estimator:CoCounts": {},
    "my_recbole:BPR": {"my_width": 4, "epochs": 2},
}


@pytest.fixture(autouse=True)
def own_folder(in_scratch_folder, monkeypatch):
    for name, code in MODULES.items():
        Path(name).write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: 0.0)
    yield
    for name in MODULES:
        sys.modules.pop(name.removesuffix(".py"), None)


@pytest.mark.parametrize("name", OWN)
def test_it_gives_the_same_figures_by_every_entry_and_is_served(task, name, frames):
    settings = {**task, **OWN[name], "objective": "ranking"}
    run = cdr.train(name, **settings)
    tested, module, kind = run.result["test_result"], *name.split(":")
    own_class = getattr(sys.modules[module], kind)
    assert cdr.train(own_class, **settings, output_dir=False).result["test_result"] == tested
    assert run_recbole(name, config_dict={**settings, "state": "error"})["test_result"] == tested
    grid = {**settings, "models": [own_class], "control": False}
    assert cdr.run_benchmark(grid, "out", 0).table["ndcg@10"][0] == tested["ndcg@10"]
    assert len(cdr.Recommender(run.folder, own_class).recommend(frames[1], 3)) == 1500


def test_a_saved_model_imports_nothing_unless_it_is_named(task):
    folder = cdr.train("my_estimator:CoCounts", **task).folder
    Path("my_estimator.py").write_text(MODULES["my_estimator.py"] + "\nopen('imported', 'w')")
    command = [sys.executable, "-m", "recbole_cdr_plugin", "recommend", folder, "--user=u1"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert "--model=my_estimator:CoCounts" in refused.stderr and not Path("imported").exists()
    assert subprocess.run([*command, "--model=my_estimator:CoCounts"], capture_output=True).returncode == 0


def test_a_recbole_model_is_served_from_one_dataset_and_refuses_a_history(task, frames):
    run = cdr.train(
        "my_recbole:BPR", dataset="films", data_path=task["data_path"], epochs=1, output_dir="run"
    )
    assert run.recommender.recommend("u1").merge(frames[1]).empty
    with pytest.raises(cdr.CdrError, match="cannot take a history"):
        run.recommender.recommend("u1", history=frames[1])


@pytest.mark.parametrize(
    ("name", "message"), [("absent:Model", "cannot be imported"), ("json:JSONDecoder", "is no Bridge")]
)
def test_a_wrong_name_gets_one_line(task, name, message):
    with pytest.raises(cdr.CdrError, match=message):
        cdr.train(name, **task)


def test_what_cannot_be_saved_is_refused(task):
    class Forgetful(cdr.Estimator):
        def fit(self, train, valid, context):
            self.pattern = train.target.pattern()

        def scores(self, histories):
            return self.pattern[histories.users].toarray()

    with pytest.raises(cdr.CdrError, match=r"Forgetful\.pattern is no NumPy array"):
        cdr.train(Forgetful, **task)


def test_recboles_stock_trainer_is_refused(task):
    config = Config("PTUPCDR", config_dict=dict(task))
    train, valid, _ = data_preparation(config, create_dataset(config))
    with pytest.raises(cdr.CdrError, match="get_trainer"):
        Trainer(config, get_model("PTUPCDR")(config, train._dataset)).fit(train, valid)
