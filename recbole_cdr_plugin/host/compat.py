"""Repairs to RecBole 1.2 on today's libraries. Each first looks for its fault."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

from recbole_cdr_plugin.host.devices import choose_device
from recbole_cdr_plugin.host.hooks import after_import, during_import

CHECKPOINT_READERS = (
    "trainer.trainer",
    "model.general_recommender.neumf",
    "model.general_recommender.convncf",
    "model.general_recommender.nais",
    "model.general_recommender.ract",
    "model.sequential_recommender.s3rec",
    "model.context_aware_recommender.kd_dagfm",
)


def install() -> None:
    during_import("recbole.quick_start.quick_start", _usable_ray)
    during_import("recbole.model.general_recommender.ldiffrec", _optional_kmeans)
    during_import("recbole.model.sequential_recommender.sine", _anomaly_detection_as_it_was)
    after_import("recbole.utils", _restore_numpy_aliases)
    after_import("recbole.config.configurator", _repair_config)
    after_import("recbole.model.abstract_recommender", _restore_dok_update)
    after_import("recbole.evaluator.collector", _collect_counts)
    after_import("recbole.trainer.hyper_tuning", _repair_exhaustive_search)
    after_import("recbole.quick_start.quick_start", _report_as_ray_expects)
    after_import("recbole.quick_start.quick_start", _repair_reloading)
    for name in CHECKPOINT_READERS:
        after_import(f"recbole.{name}", _trust_own_checkpoints)


class _Overlay:
    """A library as one RecBole module sees it, with a few names replaced."""

    def __init__(self, library: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _library=library)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)


@contextmanager
def _standing_in(name: str, **members: Any) -> Iterator[None]:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
    try:
        yield
    finally:
        del sys.modules[name]


@contextmanager
def _usable_ray() -> Iterator[None]:
    """RecBole imports ray for one report call, and the ray that it pins fails on new libraries."""
    try:
        import_module("ray.tune")
    except (ImportError, AttributeError):
        with _standing_in("ray", tune=SimpleNamespace(report=lambda **metrics: None)):
            yield
    else:
        yield


@contextmanager
def _optional_kmeans() -> Iterator[None]:
    """RecBole 1.2.0 imports an undeclared package for LDiffRec, which breaks every general model."""

    def kmeans(*_: Any, **__: Any) -> None:
        raise ImportError("LDiffRec needs `pip install kmeans-pytorch`.")

    if find_spec("kmeans_pytorch"):
        yield
    else:
        with _standing_in("kmeans_pytorch", kmeans=kmeans):
            yield


@contextmanager
def _anomaly_detection_as_it_was() -> Iterator[None]:
    """Importing any sequential model turns this debugging aid on, which halves the speed of all training."""
    import torch

    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
        yield


def _restore_numpy_aliases(_: Any = None) -> None:
    """RecBole uses names that numpy removed, also where no Config was built, as after unpickling."""
    import numpy as np

    aliases = {"float": np.float64, "int": np.int_, "bool": np.bool_, "long": np.int_, "object": np.object_}
    for name, kind in aliases.items():
        vars(np).setdefault(name, kind)


def _repair_config(module: Any) -> None:
    import numpy as np

    if "float_" not in vars(np):
        module.Config.compatibility_settings = _restore_numpy_aliases
    _drop_default_negatives(module.Config)
    stock = module.Config._init_device
    if "use_gpu" not in stock.__code__.co_consts:
        module.Config._init_device = lambda config: choose_device(config, stock)


def _drop_default_negatives(config_class: Any) -> None:
    """SASRec and its kin refuse their own defaults: a softmax loss together with sampled negatives."""
    stock = config_class._get_final_config_dict

    def final_settings(config: Any) -> dict[str, Any]:
        settings = stock(config)
        is_refused = settings["MODEL_TYPE"].name == "SEQUENTIAL" and settings.get("loss_type") == "CE"
        is_refused &= not hasattr(config.model_class, "input_type")
        if is_refused and "train_neg_sample_args" not in config.external_config_dict:
            settings["train_neg_sample_args"] = None
        return settings

    config_class._get_final_config_dict = final_settings


def _restore_dok_update(_: Any) -> None:
    """LightGCN and its kin fill a matrix through a private method that scipy 1.13 removed."""
    from scipy.sparse import dok_matrix

    if not hasattr(dok_matrix, "_update"):
        dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)


def _collect_counts(module: Any) -> None:
    """RecBole 1.2.1 moves everything collected to the CPU, also ItemCoverage's plain counts."""
    stock = module.Collector.get_data_struct
    if "cpu" not in stock.__code__.co_names:
        return

    def get_data_struct(collector: Any) -> Any:
        held = collector.data_struct._data_dict
        counts = {key: held.pop(key) for key in list(held) if not hasattr(held[key], "cpu")}
        collected = stock(collector)
        held.update(counts)
        collected._data_dict.update(counts)
        return collected

    module.Collector.get_data_struct = get_data_struct


def _repair_exhaustive_search(module: Any) -> None:
    """hyperopt 0.2.6 and later draw from a Generator, and RecBole hands them a RandomState."""
    import numpy as np

    def generator(seed: int) -> Any:
        from hyperopt.pyll.stochastic import randint

        wants_generator = "integers" in inspect.getsource(sys.modules[randint.__module__])
        return np.random.default_rng(seed) if wants_generator else np.random.RandomState(seed)

    module.np = _Overlay(np, random=_Overlay(np.random, RandomState=generator))


def _load_checkpoint(file: Any, map_location: Any = "cpu", **options: Any) -> Any:
    """RecBole's checkpoints are whole pickles, which torch 2.6 and later refuse by default."""
    import torch

    return torch.load(file, map_location, **{"weights_only": False, **options})


def _trust_own_checkpoints(module: Any) -> None:
    import torch

    if torch.__version__ >= "2.6":
        module.torch = _Overlay(torch, load=_load_checkpoint)


def _report_as_ray_expects(module: Any) -> None:
    """New versions of ray take the metrics as one dict."""
    report = module.tune.report
    if "metrics" in inspect.getfullargspec(inspect.unwrap(report)).args:
        module.tune = _Overlay(module.tune, report=lambda **metrics: report(metrics))


def _repair_reloading(module: Any) -> None:
    def load(file: Any) -> Any:
        checkpoint = _load_checkpoint(file)
        choose_device(checkpoint["config"])  # the device it was saved on may be absent here
        return checkpoint

    # load_data_and_model imports torch inside its body, so only its own `import` can be redirected.
    def import_with_overlay(name: str, *rest: Any) -> Any:
        library = __import__(name, *rest)
        return _Overlay(library, load=load) if name == "torch" else library

    stock = module.load_data_and_model
    scope = {**vars(module), "__builtins__": {**module.__builtins__, "__import__": import_with_overlay}}
    module.load_data_and_model = type(stock)(stock.__code__, scope, stock.__name__)
    if hasattr(package := sys.modules["recbole.quick_start"], "load_data_and_model"):
        package.load_data_and_model = module.load_data_and_model  # type: ignore[attr-defined]
