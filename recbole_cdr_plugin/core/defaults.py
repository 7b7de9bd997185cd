"""The plugin's models and their defaults, read from properties/ without importing torch."""

import re
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from recbole_cdr_plugin.core.errors import SettingsError

PACKAGE = Path(__file__).resolve().parents[1]
PROPERTIES = PACKAGE / "properties"
# A section named after a value of one of these keys applies only under that value.
SECTIONS = {"ranking": "objective", "paper": "recipe"}


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as RecBole does and YAML 1.1 does not."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict | None):
        raise SettingsError(f"{path} must hold `key: value` lines.")
    return content or {}


@cache
def plugin_models() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in (PROPERTIES / "model").glob("*.yaml")))


@cache
def _layers(model: str) -> tuple[dict[str, Any], dict[str, Any]]:
    own = read_yaml(PROPERTIES / "model" / f"{model}.yaml")
    return read_yaml(PROPERTIES / "family" / f"{own['model_family']}.yaml"), own


def model_defaults(model: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The family's defaults, then the model's, each with the sections that `given` selects."""
    layers = deepcopy(_layers(model))
    chosen = {**layers[0], **layers[1], **given}
    defaults: dict[str, Any] = {}
    for layer in layers:
        sections = {name: layer.pop(name, {}) for name in SECTIONS}
        defaults |= layer
        for name, key in SECTIONS.items():
            if chosen.get(key) == name:
                defaults |= sections[name]
    return defaults


def model_family(model: str) -> str:
    return _layers(model)[1]["model_family"]


def packaged_configs() -> dict[str, Path]:
    """A wheel holds them inside the package, and a checkout beside it."""
    folder = PACKAGE / "dataset_configs"
    return {
        path.name: path
        for path in (folder if folder.is_dir() else PACKAGE.parent / folder.name).glob("*.yaml")
    }


def packaged_config(name: str | Path) -> Path | None:
    """The shipped file of that name, unless the user has one."""
    return None if Path(name).exists() else packaged_configs().get(str(name).removeprefix("dataset_configs/"))


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def source_names(settings: Mapping[str, Any]) -> list[str]:
    return [str(name) for name in as_list(settings.get("source_domain"))]


def dataset_name(settings: Mapping[str, Any]) -> str:
    """RecBole wants one name for the data."""
    return f"{'+'.join(source_names(settings))}-to-{settings['target_domain']}"


def usable_valid_metric(settings: Mapping[str, Any]) -> str:
    """The default, or the nearest to it among the metrics and cut-offs that the user asked for."""
    name, _, cut = settings["valid_metric"].partition("@")
    metrics, cuts = (
        [str(m) for m in as_list(settings["metrics"])],
        [str(k) for k in as_list(settings["topk"])],
    )
    name = name if name.lower() in map(str.lower, metrics) or not metrics else metrics[0]
    return f"{name}@{cut if cut in cuts or not cuts else cuts[0]}" if cut else name
