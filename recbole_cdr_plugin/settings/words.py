"""Command-line words as settings. A value is parsed as data and never evaluated as code."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import yaml

from recbole_cdr_plugin.core.errors import SettingsError

# "007" and "1e3" are names here, not numbers.
TEXT_KEYS = (
    "model",
    "dataset",
    *("source_dataset", "target_dataset", "user_link_file_path", "item_link_file_path"),
    "data_path",
    "output_dir",
    "checkpoint_dir",
    *("test_users", "test_file", "valid_file", "lists", "predictions"),
    "ip",
    "encoding",
    *("USER_ID_FIELD", "ITEM_ID_FIELD", "RATING_FIELD", "TIME_FIELD"),
)
NAME_LIST_KEYS = (
    "source_domain",
    "target_domain",
    "metrics",
    "item_attributes",
    "user_attributes",
    "benchmark_filename",
    "owned_events",
    "success_events",
)
CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "~": None}


def parse_settings(words: Sequence[str]) -> dict[str, Any]:
    """Both `--key=value` and `--key value`; a key alone is True."""
    settings: dict[str, Any] = {}
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not re.match(r"--\w", word):
            raise SettingsError(f"Expected --key=value, and found '{word}'.")
        key, has_value, text = word[2:].partition("=")
        key = key.replace("-", "_")
        if not has_value:
            is_alone = not rest or rest[0].startswith("--")
            if is_alone and key in TEXT_KEYS + NAME_LIST_KEYS:
                raise SettingsError(f"--{key} needs a value.")
            text = "True" if is_alone else rest.pop(0)
        value = parse_value(key, text)
        if settings.setdefault(key, value) != value:
            raise SettingsError(f"--{key} is given twice, with different values.")
    return settings


def parse_value(key: str, text: str) -> Any:
    if key in TEXT_KEYS:
        return False if (key, text.lower()) == ("output_dir", "false") else text
    if text.lower() in CONSTANTS:
        return CONSTANTS[text.lower()]
    if key in NAME_LIST_KEYS:
        names = [name.strip(" '\"") for name in text.strip("[]").split(",") if name.strip()]
        return names[0] if key.endswith("_domain") and len(names) == 1 else names
    try:
        value = ast.literal_eval(text)
        if isinstance(value, int | float | str | list | tuple | dict):
            return list(value) if isinstance(value, tuple) else value
    except (ValueError, SyntaxError, TypeError, RecursionError):
        pass
    try:  # YAML's flow style, as in {rating: 4}; an interval such as [5,inf) stays text
        return yaml.safe_load(text) if text.startswith(("{", "[")) and not key.endswith("interval") else text
    except yaml.YAMLError:
        return text
