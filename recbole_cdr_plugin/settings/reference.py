"""Every setting with its default and meaning, from the configs: for `--help` and the settings page."""

import json
from collections.abc import Iterator
from textwrap import fill
from typing import Any, Literal, get_args, get_origin

from recbole_cdr_plugin.settings import run
from recbole_cdr_plugin.settings.base import Config
from recbole_cdr_plugin.settings.bridges import BridgeConfig
from recbole_cdr_plugin.settings.factors import FactorsConfig
from recbole_cdr_plugin.settings.models import BRIDGE_FIT_CONFIGS, FACTOR_CONFIGS, MODELS

Row = tuple[str, str, str]  # key, default, meaning
GENERAL = (
    run.TaskConfig,
    run.RunConfig,
    run.ProcessConfig,
    run.FilesConfig,
    run.DomainsConfig,
    run.DirectionsConfig,
    run.SplitConfig,
)


def sections() -> Iterator[tuple[str, list[Row]]]:
    """A config's keys are listed unless an earlier one, which it extends, has them as they are."""
    parts = [FactorsConfig, *FACTOR_CONFIGS.values(), BridgeConfig, *BRIDGE_FIT_CONFIGS.values()]
    configs: list[Any] = list(
        dict.fromkeys([*GENERAL, run.EvaluationConfig, *parts, *(e.config for e in MODELS.values())])
    )
    for place, config in enumerate(configs):
        inherited = {
            row for earlier in configs[:place] if issubclass(config, earlier) for row in _rows(earlier)
        }
        if rows := [row for row in _rows(config) if row not in inherited]:
            yield (config.__doc__ or "").split(".")[0], rows


def _rows(config: type[Config]) -> Iterator[Row]:
    for key, field in config.model_fields.items():
        special = [
            f"{case}: {_shown(values[key])}" for case, values in run.DEFAULTS_FOR.items() if key in values
        ]
        default = "" if field.is_required() else _shown(field.default)
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        meaning = f"{field.description} One of {', '.join(choices)}." if choices else str(field.description)
        yield key, "; ".join([default, *special]), meaning


def _shown(value: Any) -> str:
    return "~" if value is None else json.dumps(value, default=vars).replace('"', "")


def help_text() -> str:
    lines = []
    for title, rows in sections():
        lines.append(f"\n{title}:")
        entries = (f"--{key} ({default}) {meaning}" for key, default, meaning in rows)
        lines += [fill(entry, 110, initial_indent="  ", subsequent_indent="      ") for entry in entries]
    return "\n".join(lines)


def markdown() -> str:
    blocks = []
    for title, rows in sections():
        lines = [f"| `{key}` | {default} | {meaning} |" for key, default, meaning in rows]
        blocks.append("\n".join([f"## {title}\n", "| Key | Default | Meaning |", "|---|---|---|", *lines]))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    print(markdown(), end="")
