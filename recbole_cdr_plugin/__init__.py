"""Cross-domain recommendation for RecBole. Importing this package registers its models."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.errors import CdrError
from recbole_cdr_plugin.host import compat, registry

if TYPE_CHECKING:
    from recbole_cdr_plugin.benchmark.evaluate import evaluate
    from recbole_cdr_plugin.benchmark.report import write_report
    from recbole_cdr_plugin.benchmark.runner import run_benchmark
    from recbole_cdr_plugin.bridges.bridge import Bridge, BridgeShape, perceptron
    from recbole_cdr_plugin.bridges.features import UserFeatures
    from recbole_cdr_plugin.converters.convert import convert
    from recbole_cdr_plugin.core.histories import HeldOut, Histories
    from recbole_cdr_plugin.core.interactions import Interactions
    from recbole_cdr_plugin.core.schema import Schema
    from recbole_cdr_plugin.estimators.estimator import Estimator
    from recbole_cdr_plugin.fitting.context import Context
    from recbole_cdr_plugin.runs.demo import demo
    from recbole_cdr_plugin.runs.run import Run
    from recbole_cdr_plugin.runs.train import train
    from recbole_cdr_plugin.serving.output import export
    from recbole_cdr_plugin.serving.recommender import Recommender
    from recbole_cdr_plugin.settings.base import ModelConfig, setting
    from recbole_cdr_plugin.settings.bridges import BridgeConfig
    from recbole_cdr_plugin.tables.options import ReadOptions

compat.install()
registry.install()

# Imported on first use, so that a command pays only for what it needs.
_NAMES_BY_MODULE = {
    "converters.convert": ["convert"],
    "tables.options": ["ReadOptions"],
    "runs.train": ["train"],
    "runs.run": ["Run"],
    "runs.demo": ["demo"],
    "serving.recommender": ["Recommender"],
    "serving.output": ["export"],
    "benchmark.runner": ["run_benchmark"],
    "benchmark.evaluate": ["evaluate"],
    "benchmark.report": ["write_report"],
    "bridges.bridge": ["Bridge", "BridgeShape", "perceptron"],
    "bridges.features": ["UserFeatures"],
    "settings.bridges": ["BridgeConfig"],
    "estimators.estimator": ["Estimator"],
    "settings.base": ["ModelConfig", "setting"],
    "core.histories": ["Histories", "HeldOut"],
    "core.interactions": ["Interactions"],
    "core.schema": ["Schema"],
    "fitting.context": ["Context"],
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = ["CdrError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
