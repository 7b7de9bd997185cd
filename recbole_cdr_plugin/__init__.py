"""Cross-domain recommendation for RecBole. Importing this package registers its models."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.errors import CdrError
from recbole_cdr_plugin.host import compat, registry

if TYPE_CHECKING:
    from recbole_cdr_plugin.benchmark.report import write_report
    from recbole_cdr_plugin.benchmark.runner import run_benchmark
    from recbole_cdr_plugin.converters.convert import convert
    from recbole_cdr_plugin.runs.demo import demo
    from recbole_cdr_plugin.runs.run import Run
    from recbole_cdr_plugin.runs.train import train
    from recbole_cdr_plugin.serving.output import export
    from recbole_cdr_plugin.serving.recommender import Recommender
    from recbole_cdr_plugin.tables.options import ReadOptions

compat.install()
registry.install()

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "convert": "converters.convert",
    "run_benchmark": "benchmark.runner",
    "write_report": "benchmark.report",
    "demo": "runs.demo",
    "train": "runs.train",
    "Run": "runs.run",
    "Recommender": "serving.recommender",
    "export": "serving.output",
    "ReadOptions": "tables.options",
}
__all__ = [
    "CdrError",
    "ReadOptions",
    "Recommender",
    "Run",
    "__version__",
    "convert",
    "demo",
    "export",
    "run_benchmark",
    "train",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
