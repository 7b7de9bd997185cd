"""The catalogue: where each model is implemented, and which config it takes. Nothing heavy is imported."""

import inspect
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings import bridges, factors, joint
from recbole_cdr_plugin.settings.base import ModelConfig
from recbole_cdr_plugin.settings.crossrank import CrossRankConfig
from recbole_cdr_plugin.settings.difsr import DIFSRConfig
from recbole_cdr_plugin.settings.run import TaskConfig
from recbole_cdr_plugin.settings.stock import keys_read_by, stock_models

Kind = Literal["bridge", "factors", "baseline", "estimator", "sequential", "recbole"]
RANKING, RATING = ("ranking",), ("rating",)
# By recipe and objective.
FACTOR_CONFIGS = {
    ("tuned", "rating"): factors.ExplicitALSConfig,
    ("tuned", "ranking"): factors.ImplicitALSConfig,
    ("paper", "rating"): factors.AdamConfig,
}
BRIDGE_FIT_CONFIGS = {"tuned": bridges.TunedFitConfig, "paper": bridges.PaperFitConfig}


@dataclass(frozen=True)
class ModelEntry:
    """`path` is the class's `module:Class`, or a stock model's name. The first objective is the default."""

    path: str
    kind: Kind
    config: type[ModelConfig] = ModelConfig
    objectives: tuple[str, ...] = (*RATING, *RANKING)
    needs_source: bool = False
    serves_cold_users: bool = True  # False if it reads a source, yet cannot use a cold user's rows there
    takes_histories: bool = True
    links_items: bool = True  # whether an estimator can learn from shared items alone

    def load(self) -> Any:
        if self.path in stock_models():
            return resolve_name("recbole.utils:get_model")(self.path)
        return resolve_name(self.path)

    def config_class(self, task: TaskConfig) -> type[ModelConfig]:
        """The model's own config joined with those of the parts that the task gives it."""
        factor_config = FACTOR_CONFIGS[task.recipe, task.objective]
        if self.kind == "bridge":
            return _joined(BRIDGE_FIT_CONFIGS[task.recipe], factor_config, self.config)
        return _joined(factor_config, self.config) if self.kind == "factors" else self.config

    def recbole_keys(self) -> set[str]:
        """What a RecBole model reads from its config."""
        if self.path in stock_models():
            return keys_read_by(self.path, (stock_models()[self.path],))
        return keys_read_by("", tuple(map(source_file, inspect.getmro(self.load()))))

    def is_sequential(self) -> bool:
        """Of a RecBole model."""
        if self.path in stock_models():
            return stock_models()[self.path].parent.name.startswith("sequential")
        return self.load().type.name == "SEQUENTIAL"

    def own_keys(self) -> set[str]:
        return self.recbole_keys() if self.kind == "recbole" else set(self.config.model_fields)


def source_file(kind: type) -> Path:
    """No file, for a class that was typed in."""
    return Path(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


@cache
def _joined(*configs: type[ModelConfig]) -> type[ModelConfig]:
    """The last one's defaults win."""
    parts = [config for config in configs if config not in (ModelConfig, bridges.BridgeConfig)]
    return type("JoinedConfig", tuple(reversed(parts)), {"__module__": __name__})


def _built_in(path: str, kind: Kind, config: type[ModelConfig] = ModelConfig, **facts: Any) -> ModelEntry:
    return ModelEntry(
        f"recbole_cdr_plugin.{path}", kind, config, **{"needs_source": kind == "bridge", **facts}
    )


def _joint(config: type[ModelConfig], **facts: Any) -> ModelEntry:
    usual = {"objectives": RANKING, "needs_source": True, "takes_histories": False}
    return _built_in("estimators.joint:Joint", "estimator", config, **usual | facts)


_TARGET_ONLY = "estimators.factorization:Factorization"
MODELS = {
    "CrossRank": _built_in(
        "estimators.crossrank:CrossRank", "estimator", CrossRankConfig, objectives=RANKING, needs_source=True
    ),
    "PTUPCDR": _built_in("bridges.meta:MetaBridge", "bridge", bridges.PTUPCDRConfig),
    "LinearBridge": _built_in("bridges.linear:LinearBridge", "bridge", bridges.LinearBridgeConfig),
    "EMCDR": _built_in("bridges.linear:MappingBridge", "bridge", bridges.EMCDRConfig),
    "SSCDR": _built_in("bridges.sscdr:SemiSupervisedBridge", "bridge", bridges.SSCDRConfig),
    "DCDCSR": _built_in("bridges.dcdcsr:BenchmarkBridge", "bridge", bridges.DCDCSRConfig),
    "CMF": _built_in("estimators.cmf:CMF", "factors", needs_source=True),
    "ALS": _built_in(
        "estimators.als:ALS", "estimator", factors.ALSConfig, objectives=RANKING, needs_source=True
    ),
    "CoNet": _joint(joint.CoNetConfig),
    "DTCDR": _joint(joint.DTCDRConfig),
    "BiTGCF": _joint(joint.BiTGCFConfig),
    "CLFM": _joint(joint.CLFMConfig, serves_cold_users=False),
    "DeepAPF": _joint(joint.DeepAPFConfig),
    "NATR": _joint(joint.NATRConfig, serves_cold_users=False),
    "CDRIB": _joint(joint.CDRIBConfig, links_items=False),
    "UniCDR": _joint(joint.UniCDRConfig, takes_histories=True),
    **dict.fromkeys(("TGT", "MF", "GMF", "DNN"), _built_in(_TARGET_ONLY, "factors")),
    "Mean": _built_in("estimators.baselines:Mean", "baseline", factors.NoFactorsConfig, objectives=RATING),
    "Bias": _built_in(_TARGET_ONLY, "baseline", factors.NoFactorsConfig, objectives=RATING),
    "Popularity": _built_in(
        "estimators.baselines:Popularity", "baseline", factors.NoFactorsConfig, objectives=RANKING
    ),
    "Trending": _built_in(
        "estimators.baselines:Trending", "baseline", factors.NoFactorsConfig, objectives=RANKING
    ),
    "DIFSR": _built_in("estimators.next_item:NextItem", "sequential", DIFSRConfig, objectives=RANKING),
}
_own_classes: dict[str, type] = {}  # those given in Python, which may be defined where no import finds them


def baselines_for(objective: str, predicts_future: bool = True) -> list[str]:
    names = [
        name for name, entry in MODELS.items() if entry.kind == "baseline" and objective in entry.objectives
    ]
    return [name for name in names if predicts_future or name != "Trending"]


def model_name(model: Any) -> str:
    """A name as it is, and a class as `module:Class`."""
    if not isinstance(model, type):
        return str(model)
    if model.__module__.startswith(("recbole.model.", "recbole_cdr_plugin.recbole.")):
        return model.__name__
    name = f"{model.__module__}:{model.__qualname__}"
    _own_classes[name] = model
    return name


def find_model(name: str) -> ModelEntry:
    """The entry of a built-in model, a stock one or a user's own, which is imported.

    Raises:
        SettingsError: If there is none of that name, or the class is no model.
    """
    if name in MODELS:
        return MODELS[name]
    if name in stock_models():
        return ModelEntry(name, "recbole", objectives=RANKING)
    if ":" not in name:
        raise unknown("model", name, [*MODELS, *stock_models()])
    own = _import_own(name)
    if getattr(own, "kind", None) in ("bridge", "estimator"):
        return _OwnEntry(name, own.kind, own.Config, own.objectives, own.kind == "bridge")
    if hasattr(own, "calculate_loss"):
        return _OwnEntry(name, "recbole", objectives=RANKING)
    raise SettingsError(f"{name} is no Bridge, Estimator or RecBole model.")


class _OwnEntry(ModelEntry):
    def load(self) -> Any:
        return _import_own(self.path)


def _import_own(name: str) -> Any:
    if name in _own_classes:
        return _own_classes[name]
    if os.getcwd() not in sys.path:  # an installed command does not look in the current folder
        sys.path.append(os.getcwd())
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise SettingsError(f"The model {name} cannot be imported: {error}") from None
