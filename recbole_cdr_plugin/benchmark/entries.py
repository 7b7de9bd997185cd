"""The ways to write a grid's tasks and models."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings.base import as_list
from recbole_cdr_plugin.settings.files import read_config
from recbole_cdr_plugin.settings.models import model_name
from recbole_cdr_plugin.settings.recbole_cdr import with_named_domains

# Methods are compared user by user, so all must be asked the same questions.
NOT_PER_MODEL = (
    *("source_domain", "target_domain", "data_path", "test_ratio", "test_users", "split_seed", "threshold"),
    *("objective", "metrics", "topk", "warm_start", "eval_args", "user_matching"),
    *("split_by", "test_from", "test_file", "valid_file", "average_over", "success_events", "owned_events"),
)
OUTSIDE = "recbole_cdr_plugin.benchmark.outside:Outside"


@dataclass(frozen=True)
class Entry:
    """A task or a model. A model may keep to some tasks, and have seeds of its own."""

    name: str
    settings: dict[str, Any]
    tasks: Sequence[str] = ()
    seeds: Sequence[int] = ()
    published: Mapping[str, Any] | None = None  # of a task: a source, and figures by method and metric


def values_of(value: Any) -> list[Any]:
    """A list, one value, or names with commas as on a command line."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else as_list(value)


def task_entries(tasks: Any, written: Mapping[str, Any], given: Mapping[str, Any]) -> list[Entry]:
    """Later wins: config files, the grid's settings, the task's own, the caller's."""
    entries = []
    for own in _mappings("tasks", tasks or [{}], "config_files"):
        name, published = own.pop("name", None), own.pop("published", None)
        _check_published(published)
        settings = {**written, **own, **given}
        files = as_list(settings.pop("config_files", None))
        settings = {key: value for file in files for key, value in read_config(file).items()} | settings
        settings = {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}
        settings = with_named_domains(settings)
        if not (settings.get("source_domain") and settings.get("target_domain")):
            raise SettingsError("A grid needs tasks, each with a source_domain and a target_domain.")
        usual = f"{' + '.join(map(str, as_list(settings['source_domain'])))} to {settings['target_domain']}"
        entries.append(Entry(usual if name is None else str(name), settings, published=published))
    return _distinct("tasks", entries)


def _check_published(published: Any) -> None:
    methods = {k: v for k, v in published.items() if k != "source"} if isinstance(published, Mapping) else {}
    are_figures = all(
        isinstance(f, Mapping) and all(isinstance(n, int | float) for n in f.values())
        for f in methods.values()
    )
    if published is not None and not (methods and are_figures and "source" in published):
        raise SettingsError("published must look like {source: A paper, CDRIB: {ndcg@10: 0.06}}.")


def model_entries(models: Any, task_names: list[str]) -> list[Entry]:
    entries = []
    for own in _mappings("models", models, "model"):
        if own.keys() & {"lists", "predictions"}:
            own = {"name": Path(own.get("lists") or own["predictions"]).stem, "model": OUTSIDE, **own}
        if not isinstance(own.get("model"), str | type):
            raise SettingsError(f"An entry of models needs a model's name under `model`: {own}.")
        own["model"] = model_name(own["model"])
        name, tasks = (
            str(own.pop("name", own["model"].rpartition(":")[2])),
            [str(t) for t in as_list(own.pop("tasks", None))],
        )
        seeds = values_of(own.pop("seeds", own.pop("seed", None)))
        if keys := sorted(own.keys() & set(NOT_PER_MODEL)):
            raise SettingsError(
                f"{name} cannot have its own {keys[0]}: all models answer the same questions."
            )
        if others := sorted(set(tasks) - set(task_names)):
            raise unknown(f"task of {name}", others[0], task_names)
        entries.append(Entry(name, own, tasks, seeds))
    if not entries:
        raise SettingsError("A grid needs models, as in `models: [PTUPCDR, EMCDR]`.")
    return _distinct("models", entries)


def _mappings(kind: str, entries: Any, short_for: str) -> list[dict[str, Any]]:
    listed = values_of(entries)
    for entry in listed:
        if not isinstance(entry, str | Path | Mapping | type):
            raise SettingsError(f"An entry of {kind} is a name or a mapping of settings, not {entry!r}.")
    return [dict(entry) if isinstance(entry, Mapping) else {short_for: model_name(entry)} for entry in listed]


def _distinct(kind: str, entries: list[Entry]) -> list[Entry]:
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise SettingsError(f"{count} {kind} are called '{name}'. Give each its own `name`.")
    return entries
