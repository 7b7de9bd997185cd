"""Files and flags into one complete set of settings, in which each key is used or was refused."""

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings import recbole_cdr, run, splits
from recbole_cdr_plugin.settings.base import Config, as_list
from recbole_cdr_plugin.settings.factors import BASES
from recbole_cdr_plugin.settings.files import read_config
from recbole_cdr_plugin.settings.models import (
    BRIDGE_FIT_CONFIGS,
    FACTOR_CONFIGS,
    MODELS,
    ModelEntry,
    find_model,
    model_name,
)
from recbole_cdr_plugin.settings.stock import dataset_keys, stock_models, yaml_keys

# RecBole's own defaults and their like, which ask for nothing.
HARMLESS = {
    **dict.fromkeys(("user_inter_num_interval", "item_inter_num_interval"), "[0,inf)"),
    **{
        "learner": "adam",
        "weight_decay": 0,
        "LABEL_FIELD": "rating",
        "rm_dup_inter": "last",
        "seq_separator": " ",
    },
}


def is_cross_domain(settings: Mapping[str, Any]) -> bool:
    return bool(
        settings.get("source_domain") or settings.get("target_domain") or settings.get("source_dataset")
    )


def dataset_name(settings: Mapping[str, Any]) -> str:
    """RecBole wants one name for the data."""
    if not is_cross_domain(settings):
        return str(settings["dataset"])
    return f"{'+'.join(map(str, as_list(settings['source_domain'])))}-to-{settings['target_domain']}"


def resolve(config_files: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Later files win over earlier ones, and `overrides` over all. Only a file may serve other models too."""
    from_files = _read_all(config_files)
    return complete(from_files | dict(overrides), shared=from_files.keys() - overrides.keys())


def _read_all(config_files: Any) -> dict[str, Any]:
    return {key: value for name in as_list(config_files) for key, value in read_config(name).items()}


def resolve_each(config_files: Any, overrides: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings of a run for each target, and with `reverse` for each source too."""
    given = recbole_cdr.with_named_domains(_read_all(config_files) | dict(overrides))
    shared = given.keys() - overrides.keys()
    if not (given.get("source_domain") and given.get("target_domain")):
        return [complete(given, shared)]
    directions = [
        (given["source_domain"], target) for target in dict.fromkeys(as_list(given["target_domain"]))
    ]
    if run.DirectionsConfig.of(given).reverse:
        directions += [(given["target_domain"], source) for source in as_list(given["source_domain"])]
    of_one = ("test_file", "valid_file", "user_link_file_path", "item_link_file_path")
    if len(directions) > 1 and (keys := [key for key in of_one if given.get(key)]):
        raise SettingsError(f"{keys[0]} belongs to one target. Train each on its own.")
    given.pop("reverse", None)
    return [complete(given | {"source_domain": s, "target_domain": t}, shared) for s, t in directions]


def complete(
    given: Mapping[str, Any], shared: Collection[str] = (), other_keys: Collection[str] | None = ()
) -> dict[str, Any]:
    """The given settings, checked and with every default.

    Args:
        given: The user's settings.
        shared: The keys that may be meant for other models. Those are listed under `unused_settings`.
        other_keys: Keys of users' other models. None lets all unknown keys pass, as RecBole does.

    Raises:
        SettingsError: For a wrong key, value or combination.
    """
    given = {key: str(value) if isinstance(value, Path) else value for key, value in given.items()}
    given = recbole_cdr.with_named_domains(given)
    name = model_name(given.pop("model", None) or _default_model(given))
    entry, dataset = find_model(name), given.pop("dataset", None)
    _check_domains(name, entry, given, dataset)
    idle: list[str] = []
    if is_cross_domain(given):
        given, idle = recbole_cdr.with_our_keys(given, name, entry.own_keys())
    if "train_epochs" in set(idle) - set(shared):
        raise SettingsError(f"train_epochs does not apply to {name}, so it would be ignored.")
    where = {} if is_cross_domain(given) else {"dataset": str(dataset or "ml-100k")}
    if runs_as_in_recbole(entry, given):
        own = {*run.ProcessConfig.model_fields, *entry.recbole_keys()}
        unused = _unused(name, given, own, shared, other_keys)
        where |= (
            {} if entry.is_sequential() else {"rm_dup_inter": "last"}
        )  # or a repeat may be trained and tested
        return {"model": name, **where, **{key: given[key] for key in given.keys() - {*unused, "output_dir"}}}
    configs = _configs(name, entry, given)
    settings = {key: value for config in configs for key, value in config.model_dump().items()}
    used = settings.keys() - configs[-1].unused()
    passed = _recbole_keys(entry, given) - settings.keys()
    settings |= {key: given[key] for key in passed & given.keys()}
    if is_cross_domain(given):
        settings |= splits.across_domains(settings, given)
    else:
        settings |= splits.of_one_dataset(settings, given, is_sequential=entry.kind == "sequential")
        used |= {"test_ratio", "valid_ratio"}
    _check_ratings_stay_raw(settings)
    unused = _unused(name, given, used | passed, shared, other_keys)
    return {"model": name, **where, **settings, "unused_settings": unused + idle}


def _default_model(given: Mapping[str, Any]) -> str:
    """CrossRank makes the best lists. Ratings, or a setting that only a bridge has, ask for PTUPCDR."""
    if not is_cross_domain(given):
        return "BPR"
    if str(given.get("objective")).lower() != "ranking":
        return "PTUPCDR"
    of_bridge = MODELS["PTUPCDR"].config_class(run.TaskConfig(objective="ranking")).model_fields.keys()
    return "PTUPCDR" if given.keys() & (of_bridge - MODELS["CrossRank"].own_keys()) else "CrossRank"


def runs_as_in_recbole(entry: ModelEntry, settings: Mapping[str, Any]) -> bool:
    """A RecBole model on one dataset is left to RecBole's script, unless it is to be served."""
    return entry.kind == "recbole" and not is_cross_domain(settings) and settings.get("output_dir") is None


def _check_domains(name: str, entry: ModelEntry, given: Mapping[str, Any], dataset: Any) -> None:
    if not is_cross_domain(given):
        if entry.needs_source:
            raise SettingsError(f"{name} needs source_domain and target_domain, not a dataset.")
    elif not (given.get("source_domain") and given.get("target_domain")):
        raise SettingsError("Both source_domain and target_domain must be set.")
    elif isinstance(given["target_domain"], list | tuple) or given.get("reverse"):
        raise SettingsError(
            "Several targets, and reverse, work in `cdr train` alone. Here, name each direction."
        )
    elif dataset:
        raise SettingsError("Give either dataset, or source_domain and target_domain.")
    elif entry.kind == "sequential":
        raise SettingsError(f"{name} runs on one dataset. Across domains, use --history_encoder=DIFSR.")
    elif name in stock_models() and not stock_models()[name].parent.name.startswith(("general", "context")):
        raise SettingsError(f"{name} cannot run across domains. Only general and context-aware models do.")


def _configs(name: str, entry: ModelEntry, given: Mapping[str, Any]) -> list[Config]:
    """The model's own comes last."""
    task = _task(name, entry, given)
    values = {"base_model": name} if name in BASES and name in MODELS else {}
    for case in (task.objective, task.recipe, name):
        values |= run.DEFAULTS_FOR.get(case, {})
    if "base_model" in values and given.get("base_model", name) != name:
        raise SettingsError(f"{name} is a base itself. For another base use --model=TGT.")
    evaluation = _evaluation(values, given, task)
    values |= given
    kinds: list[Any] = [run.DomainsConfig, run.SplitConfig] if is_cross_domain(given) else [run.FilesConfig]
    kinds += [run.RunConfig, run.ProcessConfig, entry.config_class(task)]
    return [task, evaluation, *(kind.of(values) for kind in kinds)]


def _task(name: str, entry: ModelEntry, given: Mapping[str, Any]) -> run.TaskConfig:
    if entry.kind == "recbole" and (run.asks_for_errors(given) or given.get("objective") == "rating"):
        raise SettingsError(
            f"{name} gives probabilities or ranking scores, not ratings, so its errors would mean nothing. "
            "Use objective ranking, or for ratings CMF with --base_model=MF or FM."
        )
    if (entry.kind == "recbole" or not entry.takes_histories) and given.get("warm_start"):
        raise SettingsError(
            f"{name} cannot take in a user's ratings after training, so it has no warm start."
        )
    task = run.TaskConfig.of({"objective": entry.objectives[0], **given})
    if task.objective not in entry.objectives:
        raise SettingsError(f"{name} is for objective {entry.objectives[0]} only.")
    rating = given.get("RATING_FIELD", "rating")
    if task.threshold is not None and list(task.threshold) != [rating]:
        raise SettingsError(f"threshold must look like {{{rating}: 4}}, not {task.threshold!r}.")
    if task.threshold and not is_cross_domain(given):
        raise SettingsError(
            "On one domain RecBole counts every row as relevant. Use val_interval, not threshold."
        )
    return task


def _evaluation(defaults: Mapping[str, Any], given: Mapping[str, Any], task: run.TaskConfig) -> Config:
    usual, asked = run.EvaluationConfig.of(defaults), run.EvaluationConfig.of({**defaults, **given})
    changes: dict[str, Any] = {"eval_args": usual.eval_args | asked.eval_args}
    if "valid_metric" not in given:
        changes["valid_metric"] = asked.nearest_valid_metric()
    evaluation = asked.model_copy(update=changes)
    evaluation.check(task.objective)
    return evaluation


def _check_ratings_stay_raw(settings: Mapping[str, Any]) -> None:
    normalized = as_list(settings.get("normalize_field"))
    if settings["objective"] == "rating" and (
        settings.get("normalize_all") or settings["RATING_FIELD"] in normalized
    ):
        raise SettingsError("Errors are measured on raw ratings: drop normalize_*, or use objective ranking.")


def _recbole_keys(entry: ModelEntry, given: Mapping[str, Any]) -> set[str]:
    """The keys that RecBole's own code will read in this run."""
    of_model = entry.recbole_keys() - dataset_keys() if entry.kind == "recbole" else set()
    return of_model if is_cross_domain(given) else of_model | dataset_keys() | {"repeatable"}


@cache
def model_fields() -> dict[str, Any]:
    """Those of all our models' configs."""
    configs: list[Any] = [
        *FACTOR_CONFIGS.values(),
        *BRIDGE_FIT_CONFIGS.values(),
        *(e.config for e in MODELS.values()),
    ]
    return {key: field for config in configs for key, field in config.model_fields.items()}


@cache
def model_keys() -> set[str]:
    """What some model, ours or RecBole's, takes."""
    return {*model_fields(), *yaml_keys("overall"), *yaml_keys("model/*")}


def _unused(
    name: str,
    given: Mapping[str, Any],
    used: set[str],
    shared: Collection[str],
    other_keys: Collection[str] | None,
) -> list[str]:
    left = sorted(key for key in given.keys() - used if given[key] not in (None, HARMLESS.get(key)))
    of_domains = {*run.DomainsConfig.model_fields, *run.SplitConfig.model_fields, *run.RunConfig.model_fields}
    for key in left:
        if key in shared and key in model_keys() | set(other_keys or ()) - dataset_keys():
            continue
        if key in model_keys():
            raise SettingsError(
                f"{key} does not apply to {name} with these settings, so it would be ignored."
            )
        if key in dataset_keys():
            raise SettingsError(
                f"{key} does not apply across domains. To filter, use `cdr convert --k_core`."
            )
        if key in of_domains:
            raise SettingsError(f"{key} does not apply to {name} on one dataset.")
        if other_keys is not None:
            raise unknown("setting", key, [*used, *other_keys])
    return left
