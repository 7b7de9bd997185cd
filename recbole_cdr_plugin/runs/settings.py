"""Config files and overrides merged into one checked set of settings, before anything heavy is imported."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.core.checks import check_staged, check_threshold, check_values
from recbole_cdr_plugin.core.defaults import (
    as_list,
    model_defaults,
    model_family,
    packaged_config,
    packaged_configs,
    plugin_models,
    read_yaml,
    usable_valid_metric,
)
from recbole_cdr_plugin.core.errors import SettingsError, unknown

RUN_KEYS = (
    "model",
    "dataset",
    "output_dir",
    "overwrite",
    "nproc",
    "ip",
    "port",
    "world_size",
    "group_offset",
)
SPLIT_KEYS = (
    "data_path",
    "recipe",
    "objective",
    "test_ratio",
    "test_users",
    "valid_ratio",
    "split_seed",
    "user_matching",
    "same_items",
    "hide_shared_items",
    "shuffle_histories",
)
RANKING_KEYS = ("metrics", "valid_metric", "eval_args")
RATING_METRICS = ("MAE", "RMSE")
RANKING_METRICS = (
    *("Recall", "NDCG", "MRR", "Hit", "Precision", "MAP", "GAUC"),
    *("ItemCoverage", "AveragePopularity", "ShannonEntropy", "GiniIndex", "TailPercentage"),
)


def resolve(config_files: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Later files win over earlier ones, and `overrides` over all. Defaults are left to RecBole's Config."""
    settings: dict[str, Any] = {}
    for name in as_list(config_files):
        settings |= read_config(name)
    settings |= {key: str(value) if isinstance(value, Path) else value for key, value in overrides.items()}
    is_cross = is_cross_domain(settings)
    model = settings.setdefault("model", "PTUPCDR" if is_cross else "BPR")
    if model not in plugin_models() and model not in stock_models():
        raise unknown("model", model, [*plugin_models(), *stock_models()])
    for key in settings.keys() - known_keys(model):
        raise unknown("setting", key, known_keys(model))
    if is_cross and settings.get("dataset"):
        raise SettingsError("Give either dataset, or source_domain and target_domain.")
    if model in plugin_models():
        _check_own(model, settings)
    elif is_cross:
        settings = _for_stock_model(model, settings)
    if not is_cross:
        settings["dataset"] = str(settings.get("dataset") or "ml-100k")
    return settings


def is_cross_domain(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("source_domain") or settings.get("target_domain"))


def read_config(name: str | Path) -> dict[str, Any]:
    path = packaged_config(name) or Path(name).expanduser()
    if not path.is_file():
        raise unknown(
            "config file", name, [*packaged_configs(), *(file.name for file in Path().glob("*.yaml"))]
        )
    return read_yaml(path)


def with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    model = settings["model"]
    return {**(model_defaults(model, settings) if model in plugin_models() else {}), **settings}


def _check_own(model: str, settings: dict[str, Any]) -> None:
    complete = with_defaults(settings)
    if model_family(model) == "staged":
        check_staged(model, complete)
        _check_metrics(complete, RATING_METRICS if complete["objective"] == "rating" else RANKING_METRICS)
    elif is_cross_domain(settings):
        raise SettingsError(
            f"{model} runs on one dataset. Across domains, use PTUPCDR with --history_encoder=DIFSR."
        )
    else:
        _check_metrics(complete, RANKING_METRICS)


def _check_metrics(settings: Mapping[str, Any], usable: tuple[str, ...]) -> None:
    names = [*as_list(settings["metrics"])]
    if not names:
        raise SettingsError("metrics must name at least one metric.")
    for name in names:
        if str(name).lower() not in map(str.lower, usable):
            raise unknown(f"metric for objective {settings.get('objective', 'ranking')}:", name, usable)


def _for_stock_model(model: str, given: dict[str, Any]) -> dict[str, Any]:
    """Across domains a stock model gets our split and a full ranking, or else the reason why not."""
    kind = stock_models()[model].parent.name
    if kind not in ("general_recommender", "context_aware_recommender"):
        raise SettingsError(
            f"{model} is a {kind.replace('_', ' ')}. Only general and context-aware ones run across domains."
        )
    asks_errors = {str(name).upper() for name in as_list(given.get("metrics"))} & {
        *RATING_METRICS,
        "AUC",
        "LOGLOSS",
    }
    if given.get("objective") == "rating" or given.get("recipe") == "paper" or asks_errors:
        raise SettingsError(
            f"{model} gives probabilities or ranking scores, not ratings, so its errors would mean nothing. "
            "Use objective ranking, or for ratings CMF with --base_model=MF or FM."
        )
    if given.get("warm_start"):
        raise SettingsError(
            f"{model} cannot take in a user's ratings after training, so it has no warm start."
        )
    ours = model_defaults("Popularity", {})
    settings = {key: ours[key] for key in (*SPLIT_KEYS, *RANKING_KEYS)}
    settings |= {"eval_batch_size": 2**22, "topk": [10]}
    if kind == "context_aware_recommender":
        settings["train_neg_sample_args"] = {"distribution": "uniform", "sample_num": 1}
    settings |= given
    if "valid_metric" not in given:
        settings["valid_metric"] = usable_valid_metric(settings)
    check_values({key: settings[key] for key in SPLIT_KEYS})
    check_threshold(settings)
    _check_metrics(settings, RANKING_METRICS)
    return settings


def _recbole() -> Path:
    spec = find_spec("recbole")
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def stock_models() -> dict[str, Path]:
    """Each model's source file, found without importing RecBole."""
    files = {path.stem: path for path in _recbole().glob("model/*_recommender/*.py")}
    names = [path.stem for path in _recbole().glob("properties/model/*.yaml")] + ["Pop", "Random"]
    names += re.findall(
        r"import (\w+)", "".join(path.read_text() for path in _recbole().glob("model/*/__init__.py"))
    )
    return {name: files[name.lower()] for name in names if name.lower() in files}


@cache
def known_keys(model: str) -> frozenset[str]:
    """Keys of the plugin's other models pass too, so that one file can serve a whole comparison."""
    keys = {*RUN_KEYS, "numerical_features", "encoding", "tail_ratio"}
    for name in plugin_models():
        keys |= model_defaults(name, {}).keys()
    properties = _recbole() / "properties"
    defaults = [
        properties / "overall.yaml",
        properties / "dataset/sample.yaml",
        properties / f"model/{model}.yaml",
    ]
    keys |= _found(r"(?m)^(\w+) *:", defaults)
    if model not in plugin_models():
        readers = [stock_models()[model], *_recbole().glob("model/*.py"), *_recbole().glob("data/**/*.py")]
        keys |= _found(r"""config\[["'](\w+)["']\]""", [*readers, _recbole() / "trainer/trainer.py"])
    return frozenset(keys - {"model_family"})


def _found(pattern: str, files: Iterable[Path]) -> set[str]:
    return {name for path in files if path.exists() for name in re.findall(pattern, path.read_text("utf-8"))}
