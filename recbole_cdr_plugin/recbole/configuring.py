"""The plugin's settings inside RecBole's Config."""

import logging
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from recbole_cdr_plugin.core.errors import CdrError, SettingsError
from recbole_cdr_plugin.host.registry import model_part, register
from recbole_cdr_plugin.settings.files import NAME_KEYS, packaged_config, read_config
from recbole_cdr_plugin.settings.models import MODELS, ModelEntry, find_model, model_name
from recbole_cdr_plugin.settings.resolve import complete, dataset_name, is_cross_domain, runs_as_in_recbole
from recbole_cdr_plugin.settings.run import FilesConfig
from recbole_cdr_plugin.settings.stock import yaml_keys

logger = logging.getLogger("recbole_cdr_plugin")


def literal_config(model: Any, dataset: str | None, config_dict: dict[str, Any], **_: Any) -> Any:
    """A Config of parsed values. Config itself would read sys.argv and eval() every string."""
    from recbole.config import Config

    config = Config.__new__(Config)
    config._load_cmd_line, config._load_variable_config_dict = dict, deepcopy
    try:
        config.__init__(model, dataset, None, config_dict)
    except CdrError:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise SettingsError(f"RecBole refuses these settings: {error}") from None
    del config._load_cmd_line, config._load_variable_config_dict
    return config


def read_files(config: Any, names: list[str], stock: Callable[..., dict[str, Any]]) -> dict[str, Any]:
    """As RecBole reads them, but shipped files are found, and the names of domains stay text."""
    settings: dict[str, Any] = {}
    for name in names:
        own = stock(config, [packaged_config(name) or name])
        if own.keys() & {"source_domain", "target_domain", "downloads"}:
            own |= {
                key: value for key, value in read_config(name).items() if key in (*NAME_KEYS, "downloads")
            }
        settings |= own
    return settings


def adopt(config: Any, model: Any, dataset: str | None, stock: Callable[..., Any]) -> tuple[str, type, str]:
    """In place of Config's look-up of model and dataset: complete the settings of a model that we run."""
    given = config.external_config_dict
    spec, is_complete = model_name(model or given.get("model")), "unused_settings" in given
    if not (is_complete or spec in MODELS or ":" in spec):
        return stock(config, model, dataset)
    entry = find_model(spec)
    if runs_as_in_recbole(entry, given):
        _, model_class, name = stock(config, entry.load(), dataset)
        return register(spec, model_class), model_class, name
    if not is_complete:
        model_class = stock(config, spec, "")[1] if spec in MODELS else None
        if model_class and not model_class.__module__.startswith("recbole_cdr_plugin"):
            return stock(config, model, dataset)  # the user's RecBole has a model of this name
        _complete(given, spec, dataset)
    name = register(spec)
    model_class = entry.load() if entry.kind == "recbole" else model_part(name, "Model")
    given |= _implied(entry, model_class, given) | {"model_spec": spec}
    return name, model_class, dataset_name(given)


def _complete(given: dict[str, Any], spec: str, dataset: str | None) -> None:
    where = {"dataset": None if is_cross_domain(given) else dataset or given.get("dataset")}
    given |= complete(given | where | {"model": spec}, shared=set(given), other_keys=None)
    if unused := sorted(set(given["unused_settings"]) - yaml_keys("overall") - {"local_rank", "offset"}):
        logger.warning(f"{spec} does not use: {', '.join(unused)}.")


def _implied(entry: ModelEntry, model_class: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Without these RecBole would measure something else, silently."""
    implied = {
        "load_col": given["load_col"] or {"inter": list(FilesConfig.of(given).fields.values())},
        "normalize_all": given.get("normalize_all"),
    }
    if given["objective"] == "rating":
        implied["LABEL_FIELD"] = given["RATING_FIELD"]
    if entry.kind != "recbole":
        implied["train_neg_sample_args"] = None
    elif model_class.type.name == "CONTEXT" and "train_neg_sample_args" not in given:
        implied["train_neg_sample_args"] = {"distribution": "uniform", "sample_num": 1}
    return implied
