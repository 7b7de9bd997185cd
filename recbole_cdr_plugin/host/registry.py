"""Make RecBole find the plugin's models, trainers, datasets and defaults by name."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from recbole_cdr_plugin.core.checks import check_staged
from recbole_cdr_plugin.core.defaults import (
    dataset_name,
    model_defaults,
    model_family,
    packaged_config,
    plugin_models,
    usable_valid_metric,
)
from recbole_cdr_plugin.host.hooks import after_import

MODEL_PACKAGE = "recbole.model.general_recommender"  # the first place where RecBole looks
PARTS = {
    "staged": {"Dataset": "data.dataset:create_dataset", "Trainer": "trainer.staged:StagedTrainer"},
    "sequential": {"Dataset": "data.sequences:SequenceDataset", "Trainer": "trainer.packed:PackedTrainer"},
}


def install() -> None:
    sys.meta_path.append(_ModelFinder())
    after_import("recbole.config.configurator", _merge_defaults)
    after_import("recbole.trainer", _offer("Trainer"))
    after_import("recbole.data.dataset", _offer("Dataset"))


def model_class(model: str) -> Any:
    return getattr(import_module(f"recbole_cdr_plugin.models.{model.lower()}"), model)


def model_part(model: str, part: str) -> Any:
    return resolve_name(f"recbole_cdr_plugin.{PARTS[model_family(model)][part]}")


class _ModelFinder(MetaPathFinder, Loader):
    """Last on the import path, so that a model of the same name in the user's RecBole wins."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, stem = name.rpartition(".")
        models = [m for m in plugin_models() if m.lower() == stem] if package == MODEL_PACKAGE else []
        return ModuleSpec(name, self, loader_state=models[0]) if models else None

    def exec_module(self, module: Any) -> None:
        model = module.__spec__.loader_state
        setattr(module, model, model_class(model))


def _offer(part: str) -> Callable[[Any], None]:
    """RecBole asks a package for `<Model>Trainer` or `<Model>Dataset`; answer only when asked."""

    def find(name: str) -> Any:
        if name.endswith(part) and name.removesuffix(part) in plugin_models():
            return model_part(name.removesuffix(part), part)
        raise AttributeError(name)

    return lambda package: setattr(package, "__getattr__", find)


def _merge_defaults(module: Any) -> None:
    stock_files = module.Config._load_config_files
    stock_names = module.Config._get_model_and_dataset
    stock_defaults = module.Config._load_internal_config_dict

    def names(config: Any, model: Any, dataset: str | None) -> tuple[str, type, str]:
        given = config.external_config_dict
        name = given.get("model") if model is None else getattr(model, "__name__", model)
        if given.get("target_domain") and name in plugin_models():
            dataset = dataset_name(given)
        return stock_names(config, model, dataset)

    def defaults(config: Any, model: str, model_type: type, dataset: str) -> None:
        stock_defaults(config, model, model_type, dataset)
        if model in plugin_models() and model_type.__module__.startswith("recbole_cdr_plugin"):
            given, internal = config.external_config_dict, config.internal_config_dict
            internal |= model_defaults(model, given)
            if model_family(model) == "staged":
                _complete_staged(model, internal, given)

    def files(config: Any, file_list: list[str] | None) -> dict[str, Any]:
        return stock_files(config, [packaged_config(file) or file for file in file_list or []])

    module.Config._get_model_and_dataset, module.Config._load_internal_config_dict = names, defaults
    module.Config._load_config_files = files


def _complete_staged(model: str, internal: dict[str, Any], given: dict[str, Any]) -> None:
    """Settings that follow from others. Without them RecBole would measure something else, silently."""
    settings = internal | given
    check_staged(model, settings)
    fields = [settings[f"{name}_FIELD"] for name in ("USER_ID", "ITEM_ID", "RATING", "TIME")]
    internal["load_col"] = {"inter": fields}
    if settings["objective"] == "rating":
        given["LABEL_FIELD"] = settings["RATING_FIELD"]
    if isinstance(given.get("eval_args"), dict):
        given["eval_args"] = internal["eval_args"] | given["eval_args"]
    if "valid_metric" not in given:
        internal["valid_metric"] = usable_valid_metric(settings)
