"""Tests that take `gpu` run on a pretended one, and on a real one where there is one."""

from contextlib import contextmanager, nullcontext

import pandas as pd
import pytest
import torch
from pretend_gpu import GPU, PretendGpu
from synthetic import briefly, experiment

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.kernels import least_squares
from recbole_cdr_plugin.settings.models import MODELS

CUDA = {"is_available": True, "device_count": 1, "set_device": None, "get_device_capability": (7, 0)}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
RANKING, PAPER = {"objective": "ranking", "embedding_size": 4}, {"recipe": "paper", "epochs": 1}


@contextmanager
def pretended():
    with pytest.MonkeyPatch.context() as patch, PretendGpu():
        for name, value in CUDA.items():
            patch.setattr(torch.cuda, name, lambda *_, value=value: value)
        for check in "_cuda_graph_capture_health_check", "_accelerator_graph_capture_health_check":
            patch.setattr(torch.optim.Optimizer, check, lambda _: None, raising=False)  # it asks the driver
        patch.setattr(torch.serialization, "default_restore_location", lambda storage, _: storage)
        yield


@pytest.fixture(params=[pretended, pytest.param(nullcontext, marks=needs_gpu, id="real")])
def gpu(request):
    return request.param


def test_the_pretended_gpu_refuses_what_a_real_one_does():
    with pretended():
        there, here = torch.ones(2, device=GPU), torch.ones(2)
        assert (there * 2).device == here.to(there).device == GPU != there.cpu().device
        for mistake in there.numpy, lambda: there + here, lambda: here[there.long()]:
            with pytest.raises((RuntimeError, TypeError)):
                mistake()


@pytest.mark.parametrize(
    "chosen",
    [
        {"warm_start": True},
        {"base_model": "FM"},
        {"objective": "ranking"},
        {"base_model": "FM", "history_encoder": "DIFSR"},
        {"model": "SSCDR", "base_model": "GMF"},
        {"model": "DCDCSR", "base_model": "DNN"},
        {"model": "CMF"},
        RANKING | {"warm_start": True},
        RANKING | {"model": "EMCDR", "base_model": "FM"},
        PAPER | {"warm_start": True},
        PAPER | {"model": "EMCDR", "base_model": "FM"},
        PAPER | {"model": "CMF", "base_model": "DNN"},
        {"model": "BPR", "epochs": 1},
    ],
    ids=lambda chosen: "-".join(map(str, chosen.values())),
)
def test_gpu_agrees_with_cpu_and_its_model_loads_without_it(gpu, described, chosen):
    settings = {"config_files": briefly(2), **described, **chosen}
    with gpu():
        on_gpu = cdr.train(**settings, use_gpu=True)
    assert on_gpu.result["settings"]["device"] == "cuda:0"
    on_cpu = cdr.train(**settings, use_gpu=False)
    assert on_gpu.result["test_result"] == pytest.approx(on_cpu.result["test_result"], abs=0.02)
    if chosen.get("model") != "BPR":
        history = pd.DataFrame({"user_id": ["new"], "item_id": ["s1"], "rating": [5.0]})
        assert len(cdr.Recommender(on_gpu.folder).recommend(["new"], history=history)) == 10


@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if entry.path.endswith(":Joint")])
def test_joint_models_on_a_gpu(gpu, described, name):
    settings = {**described, "epochs": 1, "train_batch_size": 2**16}
    with gpu():
        on_gpu = cdr.train(name, **settings)
    assert on_gpu.result["settings"]["device"] == "cuda:0"
    on_cpu = cdr.train(name, **settings, use_gpu=False)
    assert on_gpu.result["curves"][0]["loss"] == pytest.approx(on_cpu.result["curves"][0]["loss"], rel=0.02)
    assert len(cdr.Recommender(on_gpu.folder).recommend(["u1"])) == 10


@pytest.mark.parametrize("fusion", ["sum", "concat", "gate"])
def test_difsr_on_a_gpu(gpu, described, fusion):
    settings = {"dataset": "films", "data_path": described["data_path"], "fusion_type": fusion, "epochs": 1}
    settings |= {"hidden_size": 16, "sampled_negatives": 8, "lookahead_decay": 0.5}
    with gpu():
        on_gpu = cdr.train("DIFSR", **settings)
    assert on_gpu.result["settings"]["device"] == "cuda:0"
    assert len(cdr.Recommender(on_gpu.folder).recommend(["u1"])) == 10


def test_the_torch_path_for_other_devices_agrees_with_the_kernels(task, monkeypatch):
    compiled = experiment(**task, epochs=2).result["test_result"]
    monkeypatch.setattr(least_squares, "is_compiled", lambda tensor: False)
    assert experiment(**task, epochs=2).result["test_result"] == pytest.approx(compiled, abs=2e-3)


def test_a_base_alone_on_a_gpu(gpu, described):
    settings = {"model": "MF", "dataset": "films", "data_path": described["data_path"]}
    with gpu():
        on_gpu = cdr.train(**settings)
    on_cpu = cdr.train(**settings, use_gpu=False)
    assert on_gpu.result["test_result"] == pytest.approx(on_cpu.result["test_result"], abs=2e-3)


@pytest.mark.parametrize("chosen", [{"model": "BPR", "gpu_id": -1, "epochs": 1}, PAPER], ids=str)
def test_what_stays_on_the_cpu_of_a_gpu_machine(task, chosen):
    with pretended():
        settings = cdr.train(**task, **chosen).result["settings"]
    assert (settings["device"], settings["use_gpu"]) == ("cpu", False)
