"""Make RecBole find the plugin's models, trainers, datasets and defaults by name."""

import re
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from recbole_cdr_plugin.host.hooks import after_import

MODEL_PACKAGE = "recbole.model.general_recommender"  # the first place where RecBole looks
FACE = "recbole_cdr_plugin.recbole"
PARTS = {
    "staged": {
        "Model": "models:staged_class",
        "Dataset": "datasets:create_dataset",
        "Trainer": "staged_trainer:StagedTrainer",
    },
    "sequential": {
        "Model": "difsr:DIFSR",
        "Dataset": "sequences:SequenceDataset",
        "Trainer": "packed_trainer:PackedTrainer",
    },
}
# Users' own models by RecBole's name for them: the class if RecBole is to run it as it is, or else None.
_own_models: dict[str, type | None] = {}


def install() -> None:
    sys.meta_path.append(_ModelFinder())
    after_import("recbole.config.configurator", _complete_settings)
    after_import("recbole.trainer", _offer("Trainer"))
    after_import("recbole.data.dataset", _offer("Dataset"))


def model_part(model: str, part: str) -> Any:
    """The "Model", "Dataset" or "Trainer" class of a model that the plugin runs."""
    family = "sequential" if model == "DIFSR" else "staged"
    found = resolve_name(f"{FACE}.{PARTS[family][part]}")
    return found(model) if (family, part) == ("staged", "Model") else found


def register(spec: str, as_it_is: type | None = None) -> str:
    """RecBole's name for the model `module:Class`: the class's own, unless another model has it."""
    from recbole_cdr_plugin.settings.models import MODELS
    from recbole_cdr_plugin.settings.stock import stock_models

    if ":" not in spec:
        return spec
    name = re.split("[:.]", spec)[-1]
    if name.lower() in map(str.lower, (*MODELS, *stock_models())):
        name = re.sub(r"\W", "_", spec)
    _own_models[name] = as_it_is
    return name


def _names() -> list[str]:
    from recbole_cdr_plugin.settings.models import MODELS

    return [*MODELS, *_own_models]


class _ModelFinder(MetaPathFinder, Loader):
    """Last on the import path, so that a model of the same name in the user's RecBole wins."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, stem = name.rpartition(".")
        return (
            ModuleSpec(name, self) if package == MODEL_PACKAGE and stem in map(str.lower, _names()) else None
        )

    def exec_module(self, module: Any) -> None:
        def find(name: str) -> Any:
            if name not in _names():
                raise AttributeError(name)
            return _own_models.get(name) or model_part(name, "Model")

        module.__getattr__ = find


def _offer(part: str) -> Callable[[Any], None]:
    """RecBole asks a package for `<Model>Trainer` or `<Model>Dataset`; answer only when asked."""

    def find(name: str) -> Any:
        model = name.removesuffix(part)
        if model == name or model not in _names() or _own_models.get(model):
            raise AttributeError(name)
        return model_part(model, part)

    return lambda package: setattr(package, "__getattr__", find)


def _complete_settings(module: Any) -> None:
    stock_files, stock_names = module.Config._load_config_files, module.Config._get_model_and_dataset
    stock_defaults = module.Config._set_default_parameters

    def files(config: Any, file_list: list[str] | None) -> dict[str, Any]:
        return resolve_name(f"{FACE}.configuring:read_files")(config, file_list or [], stock_files)

    def names(config: Any, model: Any, dataset: str | None) -> tuple[str, type, str]:
        return resolve_name(f"{FACE}.configuring:adopt")(config, model, dataset, stock_names)

    def defaults(config: Any) -> None:
        """RecBole would call `neg_sampling` deprecated, which in the plugin's joint models it is not."""
        settings = config.final_config_dict
        is_ours = "model_spec" in settings and "neg_sampling" in settings
        hidden = {"neg_sampling": settings.pop("neg_sampling")} if is_ours else {}
        stock_defaults(config)
        settings.update(hidden)

    module.Config._load_config_files, module.Config._get_model_and_dataset = files, names
    module.Config._set_default_parameters = defaults
