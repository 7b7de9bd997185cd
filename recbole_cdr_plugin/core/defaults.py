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
