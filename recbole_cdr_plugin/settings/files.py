"""Settings in YAML files, the user's own or those that ship with the package."""

import re
from pathlib import Path
from typing import Any

import yaml

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings.words import NAME_LIST_KEYS, TEXT_KEYS

PACKAGE = Path(__file__).resolve().parents[1]
NAME_KEYS = (*TEXT_KEYS, *NAME_LIST_KEYS, "name", "tasks", "models", "config_files")
TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Keeps names such as 2023_01, 010 and no as text, which YAML 1.1 does not."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        self.flatten_mapping(node)
        for key, value in node.value:
            _keep_text(key)
            if key.value in NAME_KEYS and not (
                key.value == "output_dir" and value.value in ("False", "false")
            ):
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    _keep_text(part)
        return super().construct_mapping(node, deep)


def _keep_text(node: Any) -> None:
    if isinstance(node, yaml.ScalarNode) and node.tag != f"{TAG}null":
        node.tag = f"{TAG}str"


# RecBole reads 1e-3 as a number.
_Loader.add_implicit_resolver(
    f"{TAG}float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def read_config(name: str | Path) -> dict[str, Any]:
    """The settings of a file, which may be a shipped one.

    Raises:
        SettingsError: If there is no such file, or it holds no mapping.
    """
    path = packaged_config(name) or Path(name).expanduser()
    if not path.is_file():
        raise unknown(
            "config file", name, [*packaged_configs(), *(file.name for file in Path().glob("*.yaml"))]
        )
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict | None):
        raise SettingsError(f"{path} must hold `key: value` lines.")
    return content or {}


def packaged_configs() -> dict[str, Path]:
    """A wheel holds them inside the package, and a checkout beside it."""
    inside = PACKAGE / "dataset_configs"
    folder = inside if inside.is_dir() else PACKAGE.parent / inside.name
    return {path.name: path for path in folder.glob("*.yaml")}


def packaged_config(name: str | Path) -> Path | None:
    """The shipped file of that name, unless the user has one."""
    return None if Path(name).exists() else packaged_configs().get(str(name).removeprefix("dataset_configs/"))
