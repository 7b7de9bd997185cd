"""Each repair beside the fault that it mends. `without_plugin` finds the faults in a fresh process."""

import json
import os
import pickle
import subprocess
import sys
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from recbole.config import Config
from recbole.quick_start import run_recbole

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.host import compat

PROBES = """
import json, os, sys
from importlib.util import find_spec
if sys.argv.pop() == "with":
    import recbole_cdr_plugin
import numpy as np, torch
found = {}
def probe(name, code):
    try:
        exec(code, globals())
        found[name] = None
    except Exception as error:
        found[name] = repr(error)

probe("ray", "import recbole.quick_start")
probe("kmeans", "from recbole.model.general_recommender import BPR")
if found["kmeans"]:
    sys.modules["kmeans_pytorch"] = type(sys)("kmeans_pytorch")
    sys.modules["kmeans_pytorch"].kmeans = None
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer, HyperTuning
from recbole.utils import get_model, init_seed
given = dict(data_path=DATA, epochs=1, use_gpu=False, state="error")
probe("numpy", "Config('BPR', 'films', config_dict=dict(given))")
if found["numpy"]:
    np.float_, np.complex_, np.unicode_ = np.float64, np.complex128, np.str_
os.environ["CUDA_VISIBLE_DEVICES"] = "3"
config = Config("BPR", "films", config_dict=dict(given))
probe("scheduler", "assert os.environ['CUDA_VISIBLE_DEVICES'] == '3'")
available, torch.cuda.is_available = torch.cuda.is_available, lambda: True
probe("use_gpu", "assert Config('BPR', 'films', config_dict=dict(given))['device'].type == 'cpu'")
torch.cuda.is_available = available
init_seed(1, True)
train, valid, test = data_preparation(config, create_dataset(config))
trainer = Trainer(config, get_model("BPR")(config, train._dataset))
trainer.fit(train, valid)
found["figures"] = trainer.evaluate(test, load_best_model=False)
probe("checkpoint", "trainer.evaluate(test)")
probe("dok", "get_model('LightGCN')(Config('LightGCN', 'films', config_dict=dict(given)), train._dataset)")
coverage = dict(given, metrics=["ItemCoverage"], valid_metric="ItemCoverage@10")
counting = Config("BPR", "films", config_dict=coverage)
probe("counts", "Trainer(counting, trainer.model).fit(train, valid, saved=False)")
probe("negatives", "Config('SASRec', 'films', config_dict=dict(given))")
probe("anomaly", "get_model('SASRec'); assert not torch.is_anomaly_enabled()")
results = dict(best_valid_result={}, test_result={})
trial = lambda *_: dict(results, model="", best_valid_score=1, valid_score_bigger=True)
probe("exhaustive", "HyperTuning(trial, params_dict={'choice': {'a': [1, 2]}}).run()")
json.dump(found, open(OUT, "w"))
"""


@pytest.fixture(scope="module")
def probed(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    for mode in ("with", "without"):
        code = f"DATA, OUT = {task['data_path']!r}, {mode!r}\n{PROBES}"
        subprocess.run([sys.executable, "-c", code, mode], cwd=folder, check=True, capture_output=True)
    return [json.loads((folder / mode).read_text()) for mode in ("with", "without")]


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        ("ray", "Error"),
        ("kmeans", "kmeans_pytorch"),
        ("numpy", "np.float_"),
        ("scheduler", "AssertionError"),
        ("use_gpu", "AssertionError"),
        ("checkpoint", "Weights only load failed"),
        ("dok", "_update"),
        ("negatives", "should be None"),
        ("anomaly", "AssertionError"),
        ("counts", "cpu"),
        ("exhaustive", "integers"),
    ],
)
def test_the_fault_is_there_without_the_plugin_and_gone_with_it(probed, fault, symptom):
    with_plugin, without_plugin = probed
    assert with_plugin[fault] is None
    if without_plugin[fault] is None:
        pytest.skip("these versions do not have the fault")
    assert symptom in without_plugin[fault]


def test_a_stock_model_gives_the_same_figures(probed):
    assert probed[0]["figures"] == probed[1]["figures"]


@pytest.mark.skipif(torch.__version__ < "2.6", reason="torch loads any pickle by default")
def test_safe_loading_stays_on_outside_recbole(task):
    run_recbole("Pop", "films", config_dict={"data_path": task["data_path"], "epochs": 1, "state": "error"})
    torch.save(Fraction(1, 2), "other.pth")
    with pytest.raises(pickle.UnpicklingError):
        torch.load("other.pth")
    assert "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD" not in os.environ
    assert np.bool is np.bool_ and getattr(sys.modules.get("ray"), "__file__", True)


def test_a_new_ray_gets_its_metrics_as_one_dict():
    reported = []
    module = SimpleNamespace(tune=SimpleNamespace(report=lambda metrics: reported.append(metrics)))
    with pytest.raises(TypeError):
        module.tune.report(ndcg=1)
    compat._report_as_ray_expects(module)
    module.tune.report(ndcg=1)
    assert reported == [{"ndcg": 1}]


def test_gpu_id_counts_within_the_visible_gpus(monkeypatch):
    for name, value in {"is_available": True, "device_count": 2, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    assert str(Config("MF", "ml-100k", config_dict={"gpu_id": 1})["device"]) == "cuda:1"
    with pytest.raises(SettingsError, match="2 visible GPUs"):
        Config("MF", "ml-100k", config_dict={"gpu_id": 5})


def test_a_checkpoint_from_a_gpu_loads_without_one(task):
    from recbole.quick_start import load_data_and_model
    from synthetic import experiment

    run = experiment("Bias", **task)
    run.config["device"] = torch.device("cuda", 7)
    run.trainer.save_checkpoint()
    loaded = load_data_and_model(run.trainer.saved_model_file)[1]
    assert (loaded.scorer.item_vectors == run.model.scorer.item_vectors).all()
