"""A grid file as a list of checked cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.benchmark.entries import OUTSIDE, Entry, model_entries, task_entries, values_of
from recbole_cdr_plugin.benchmark.labels import BASELINE, CONTROL, METHOD, PER_USER, Label
from recbole_cdr_plugin.benchmark.search import candidates, searched
from recbole_cdr_plugin.core.atomic import TIME
from recbole_cdr_plugin.core.errors import CdrError, SettingsError, unknown
from recbole_cdr_plugin.data.files import AtomicFiles
from recbole_cdr_plugin.settings.base import as_list
from recbole_cdr_plugin.settings.factors import BASES
from recbole_cdr_plugin.settings.files import read_config
from recbole_cdr_plugin.settings.models import baselines_for, find_model
from recbole_cdr_plugin.settings.resolve import complete
from recbole_cdr_plugin.settings.run import FilesConfig, ProcessConfig

AXES = {"model": "models", "base_model": "base_models", "test_ratio": "test_ratios", "seed": "seeds"}
GRID_KEYS = ("tasks", *AXES.values(), "control", "metric", "table_metrics", "output_dir")
FILE_KEYS = ("test_users", "test_file", "valid_file", "lists", "predictions")
QUIET = {"tensorboard_dir": False, "show_progress": False}
NOT_PER_CELL = ("dataset", "output_dir", "overwrite", *ProcessConfig.model_fields)


@dataclass(frozen=True)
class Cell:
    """One run. `key` names its record, and `inputs` is a digest of the code and files that it reads."""

    label: Label
    settings: dict[str, Any]
    key: str = ""
    inputs: str = ""
    search: dict[str, list[Any]] = field(default_factory=dict)  # values to try in place of the settings' own

    @property
    def group(self) -> tuple[Any, ...]:
        """Cells of one group can have fitted stages in common."""
        label = self.label
        return *label.split, label.seed, label.base or label.name


@dataclass(frozen=True)
class Grid:
    name: str
    cells: list[Cell]
    metric: str  # which the methods are compared on
    is_warm: bool
    output_dir: Path
    table_metrics: list[str]
    published: dict[str, Any]  # by task


def read_grid(grid: str | Path | Mapping[str, Any], overrides: Mapping[str, Any]) -> Grid:
    """`overrides` win over everything in the grid. Raises before anything is loaded or trained."""
    name, content = ("grid", grid) if isinstance(grid, Mapping) else (Path(grid).stem, read_config(grid))
    written, given = _with_plural_axes(content), _with_plural_axes(overrides)
    if given.keys() & {"source_domain", "target_domain"}:
        written.pop("tasks", None)
    if "models" in given:
        written.pop("control", None)
    layout = {key: part.pop(key) for part in (written, given) for key in GRID_KEYS if key in part}
    tasks = task_entries(layout.get("tasks"), written, given)
    given.pop("config_files", None)  # the tasks have read them
    models = model_entries(layout.get("models"), [task.name for task in tasks])
    shared = _common_settings(tasks)
    models += _missing_baselines(models, shared["objective"], tasks)
    controls = _controls(layout.get("control", True), models)
    known = {key for model in models for key in find_model(model.settings["model"]).own_keys()}
    cells: dict[Label, Cell] = {}
    for task, model in product(tasks, models):
        for cell in _cells(task, model, layout, given, known):
            cells[cell.label] = cell
            if model.name in controls:
                label = replace(cell.label, role=CONTROL)
                cells[label] = replace(
                    cell, label=label, settings=cell.settings | {"shuffle_histories": True}
                )
    _check_used(list(cells.values()), set(given))
    folder = Path(str(layout.get("output_dir") or Path("runs") / name))
    metric = _compared_metric(layout.get("metric"), shared)
    shown = [_compared_metric(name, shared) for name in values_of(layout.get("table_metrics"))]
    published = {task.name: task.published for task in tasks if task.published}
    return Grid(name, list(cells.values()), metric, bool(shared["warm_start"]), folder, shown, published)


def _with_plural_axes(settings: Mapping[str, Any]) -> dict[str, Any]:
    for one, many in AXES.items():
        if one in settings and many in settings:
            raise SettingsError(f"Give either {one} or {many}.")
    return {AXES.get(key, key): value for key, value in settings.items()}


def _common_settings(tasks: list[Entry]) -> dict[str, Any]:
    """What is measured must be the same throughout, since it makes the table's columns."""
    keys, found = ("objective", "metrics", "topk", "valid_metric", "warm_start"), []
    for task in tasks:
        measured = {
            key: task.settings[key]
            for key in (*keys, "source_domain", "target_domain")
            if key in task.settings
        }
        found.append(complete(measured | {"model": "TGT"}))
    for key in keys:
        if any(other[key] != found[0][key] for other in found):
            raise SettingsError(f"The tasks of one grid must have the same {key}.")
    return found[0]


def _missing_baselines(models: list[Entry], objective: str, tasks: list[Entry]) -> list[Entry]:
    names, everywhere = [model.name for model in models], baselines_for(objective, predicts_future=False)
    timed = [task.name for task in tasks if _is_split_by_time(task.settings)]
    wanted = [name for name in baselines_for(objective, bool(timed)) if name not in names]
    return [Entry(name, {"model": name}, () if name in everywhere else timed) for name in wanted]


def _is_split_by_time(given: Mapping[str, Any]) -> bool:
    """As far as the settings and the files' headers tell."""
    keys = (
        "split_by",
        "test_from",
        "test_users",
        "warm_start",
        "eval_args",
        "domain_settings",
        "objective",
        "source_domain",
        "target_domain",
    )
    if kind := complete({key: given[key] for key in keys if key in given} | {"model": "TGT"})["split_by"]:
        return kind == "time"
    config = FilesConfig.of(given)
    files = AtomicFiles(Path(config.data_path).expanduser(), config)
    paths = [files.path(str(name)) for name in (*as_list(given["source_domain"]), given["target_domain"])]
    return all(path.is_file() and config.fields.get(TIME) in files.header(path) for path in paths)


def _check_used(cells: list[Cell], keys: set[str]) -> None:
    """A key on the command line may be meant for some of the models, but not for none."""
    for key in sorted(keys):
        if all(key in cell.settings["unused_settings"] for cell in cells):
            raise SettingsError(f"{key} applies to no model of this grid, so it would be ignored.")


def _controls(control: Any, models: list[Entry]) -> list[str]:
    names = [
        model.name
        for model in models
        if find_model(model.settings["model"]).kind != "baseline" and model.settings["model"] != OUTSIDE
    ]
    if isinstance(control, bool):
        return names[:1] if control else []
    for name in values_of(control):
        if name not in names:
            raise unknown("model in control", name, names)
    return values_of(control)


def _cells(
    task: Entry, model: Entry, layout: Mapping[str, Any], given: Mapping[str, Any], known: set[str]
) -> Iterator[Cell]:
    if model.tasks and task.name not in model.tasks:
        return
    entry = find_model(model.settings["model"])
    kind = entry.kind
    is_baseline, has_base = kind == "baseline", kind in ("bridge", "factors")
    chooses_base = has_base and model.settings["model"] not in BASES and "base_model" not in model.settings
    seeds = model.seeds or _axis(layout, "seed") or as_list(task.settings.get("seed"))
    axes = {
        "test_ratio": _axis(layout, "test_ratio"),
        "base_model": _axis(layout, "base_model") if chooses_base else [],
        "seed": seeds[:1]
        if is_baseline or model.settings["model"] == OUTSIDE
        else seeds,  # nothing in a baseline is random
    }
    axes = {key: values for key, values in axes.items() if values}
    if task.settings.get("test_users") and len(axes.get("test_ratio", ())) > 1:
        raise SettingsError(f"{task.name} has test_users, so test_ratios would all give the same split.")
    for values in product(*axes.values()):
        settings = {**task.settings, **model.settings, **given, **dict(zip(axes, values)), **QUIET}
        shared = settings.keys() - model.settings.keys()
        try:
            search = searched(settings, entry)
            settings, *_ = [_resolved(settings | values, shared, known) for values in candidates(search)]
        except CdrError as error:
            raise SettingsError(f"{task.name}, {model.name}: {error}") from None
        search = {key: values for key, values in search.items() if key not in settings["unused_settings"]}
        has_beta = (
            settings["test_ratio"]
            and not settings["test_users"]
            and (settings["split_by"] != "row" or "test_ratio" in axes)
        )
        base, role = settings["base_model"] if has_base else "", BASELINE if is_baseline else METHOD
        label = Label(
            task.name, settings["test_ratio"] if has_beta else None, base, model.name, role, settings["seed"]
        )
        yield Cell(label, settings, search=search)


def _axis(layout: Mapping[str, Any], key: str) -> list[Any]:
    values = values_of(layout.get(AXES[key]))
    if AXES[key] in layout and not values:
        raise SettingsError(f"{AXES[key]} is empty.")
    return values


def _resolved(given: dict[str, Any], shared: set[str], known: set[str]) -> dict[str, Any]:
    if keys := sorted(given.keys() & set(NOT_PER_CELL)):
        raise SettingsError(f"{keys[0]} does not apply to the cells of a grid.")
    if given["model"] in baselines_for(given.get("objective", "rating")):
        given = given | {"recipe": "tuned"}
    settings = complete(given, shared, [*known, *GRID_KEYS])
    if settings["objective"] != given.get("objective", "rating"):
        raise SettingsError("This model only ranks. Set objective: ranking for the grid.")
    if not any(settings[key] for key in ("test_ratio", "test_users", "test_from", "test_file")):
        raise SettingsError("A test_ratio of 0, or a valid_file alone, leaves nobody to test on.")
    for key in ("data_path", *FILE_KEYS):  # workers may run in other folders
        if isinstance(settings.get(key), str) and (
            key == "data_path" or Path(settings[key]).expanduser().exists()
        ):
            settings[key] = str(Path(settings[key]).expanduser().absolute())
    unset = {*NOT_PER_CELL, *{"gpu_id"} - given.keys()}  # a worker has its own GPU
    return {key: value for key, value in settings.items() if key not in unset}


def _compared_metric(asked: Any, settings: Mapping[str, Any]) -> str:
    cuts = [""] if settings["objective"] == "rating" else [f"@{k}" for k in as_list(settings["topk"])]
    names = [str(name).lower() for name in as_list(settings["metrics"])]
    usable = [name + cut for name in names if name in PER_USER for cut in cuts]
    if not usable:
        raise SettingsError(f"To compare methods user by user, metrics needs one of: {', '.join(PER_USER)}.")
    if asked is None:
        usual = settings["valid_metric"].lower()
        return usual if usual in usable else usable[0]
    if str(asked).lower() not in usable:
        raise unknown("metric to compare on", asked, usable)
    return str(asked).lower()
