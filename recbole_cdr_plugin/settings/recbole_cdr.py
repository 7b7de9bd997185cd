"""RecBole-CDR's config files in our terms. They are known by their domains, which are mappings."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import field_validator

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings.base import as_list, setting
from recbole_cdr_plugin.settings.run import FilesConfig, asks_for_errors

SIDES = ("source", "target")
SPLIT_KEYS = ("split_by", "test_from", "test_users", "test_file", "valid_file", "warm_start")
# They name things inside RecBole-CDR, or fields and files that none of its models reads.
INERT = ("NEG_PREFIX", "LABEL_FIELD", "seq_separator", "drop_filter_field", "filter_inter_by_user_or_item")
# With the only values that ask for what we do anyway, and what to use in place of others.
NOT_HONOURED: dict[str, tuple[tuple[Any, ...], str]] = {
    "learner": (("adam",), "The models here use Adam; tune learning_rate."),
    "weight_decay": ((0,), "Use the model's reg_weight or its dropout."),
    "clip_grad_norm": ((), "Use a lower learning_rate."),
    "repeatable": ((False,), "Lists leave out a user's items. For repeats, use events and owned_events."),
    "rm_dup_inter": (("last",), "Of repeated rows the latest counts."),
    "benchmark_filename": ((), "Use valid_file and test_file."),
    "normalize_field": ((), "Leave it out: ranking uses no rating's size."),
    "normalize_all": ((False,), "Leave it out: ranking uses no rating's size."),
    "unload_col": ((), "Use load_col."),
    "connect_way": (("concat",), "BiTGCF joins its layers, as connect_way: concat does."),
    "latent_factor_model": (("MF",), "Use base_model: MF, GMF, DNN or FM."),
    "mapping_function": (("linear",), "For a perceptron, give mapping_hidden_size."),
    "overlap_batch_size": ((), "A bridge takes train_batch_size."),
    "map_batch_size": ((), "A bridge takes train_batch_size."),
}
NUMBER = r"\s*([-+]?(?:inf|\d*\.?\d+(?:e[-+]?\d+)?))\s*"
Interval = tuple[str, float, float, str]  # the brackets and the ends


def parse_intervals(text: Any) -> list[Interval]:
    """RecBole's notation, as in "[1,3);(4,inf)"."""
    found = [re.fullmatch(rf"\s*([\[(]){NUMBER},{NUMBER}([\])])\s*", part) for part in str(text).split(";")]
    if not (isinstance(text, str) and all(found)):
        raise SettingsError(f'{text!r} is no interval. Write it in quotes, as in "[5,inf)".')
    return [(match[1], float(match[2]), float(match[3]), match[4]) for match in found if match]


class OwnFilesConfig(FilesConfig):
    """One domain's files and filters, with RecBole-CDR's defaults."""

    val_interval: dict[str, Any] | None = setting(None, "The values that a row must have, by field.")
    user_inter_num_interval: str | None = setting("[5,inf)", "The numbers of rows that a user may have.")
    item_inter_num_interval: str | None = setting("[5,inf)", "The same for an item.")

    @field_validator("user_inter_num_interval", "item_inter_num_interval", mode="before")
    @classmethod
    def _is_interval(cls, text: Any) -> Any:
        return text if text is None or parse_intervals(text) else None


def with_named_domains(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each domain's mapping moves to `domain_settings`, and leaves its name."""
    settings = dict(given)
    if not any(
        isinstance(given.get(f"{side}_domain"), Mapping) or f"{side}_dataset" in given for side in SIDES
    ):
        return settings
    keys = [*OwnFilesConfig.model_fields, *INERT]
    common = {"data_path": "dataset"} | {key: settings.pop(key) for key in keys if key in settings}
    settings["domain_settings"] = {}
    for side in SIDES:
        own = given.get(f"{side}_domain") or {}
        own = dict(own) if isinstance(own, Mapping) else {"dataset": own}
        own |= {
            key: settings.pop(f"{side}_{key}") for key in ("dataset", *keys) if f"{side}_{key}" in settings
        }
        if not isinstance(name := own.pop("dataset", None), str):
            raise SettingsError(f"{side}_domain needs a dataset: the name of its folder under data_path.")
        _take_unhonoured(own)
        own = {
            key: value
            for key, value in (common | own).items()
            if key not in INERT and (value is not None or key in keys)
        }
        if "threshold" in own:
            raise SettingsError(f"For a threshold in {side}_domain alone, use its val_interval.")
        if others := sorted(own.keys() - set(keys)):
            raise unknown(f"key of {side}_domain", others[0], keys)
        own["data_path"] = str(own["data_path"])
        OwnFilesConfig.of(own)
        settings[f"{side}_domain"], settings["domain_settings"][name] = name, own
    return _its_defaults(settings) | settings


def _its_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    defaults: dict[str, Any] = {"objective": "rating" if asks_for_errors(settings) else "ranking"}
    return defaults if any(settings.get(key) for key in SPLIT_KEYS) else defaults | {"split_by": "row"}


def _take_unhonoured(settings: dict[str, Any], keys: Any = NOT_HONOURED) -> None:
    for key in sorted(settings.keys() & keys):
        value, (harmless, cure) = settings.pop(key), NOT_HONOURED[key]
        if value is not None and (value.lower() if key == "learner" else value) not in harmless:
            raise SettingsError(f"RecBole-CDR's {key}: {value} cannot be honoured. {cure}")


def with_our_keys(
    given: Mapping[str, Any], model: str, own_keys: set[str]
) -> tuple[dict[str, Any], list[str]]:
    """The settings under the model's `own_keys`, and those of RecBole-CDR's that have nothing to act on."""
    settings, idle = dict(given), []
    if "train_epochs" in settings:
        phases = _phases(settings.pop("train_epochs"))
        if "neg_sampling" in own_keys:
            settings = _epochs(phases, model, own_keys) | settings
        else:
            idle.append("train_epochs")
    if not settings.get("domain_settings"):
        return settings, idle
    _take_unhonoured(settings, NOT_HONOURED.keys() - own_keys)
    if model == "DTCDR" and (base := settings.pop("base_model", "NeuMF")) != "NeuMF":
        raise SettingsError(f"DTCDR has no base_model {base} here. Use NeuMF, or leave it out.")
    if widths := {
        settings.pop(key) for key in {f"{side}_embedding_size" for side in SIDES} & settings.keys()
    }:
        if len(widths) > 1:
            raise SettingsError("Both domains have one width here. Give embedding_size.")
        settings = {"embedding_size": widths.pop()} | settings
    if isinstance(settings.get("eval_args"), Mapping) and "split_valid" in settings["eval_args"]:
        settings["eval_args"] = {key: v for key, v in settings["eval_args"].items() if key != "split_valid"}
        idle.append("eval_args.split_valid")
    return settings, idle


def _phases(train_epochs: Any) -> dict[str, int]:
    found = [
        re.fullmatch(r"(BOTH|SOURCE|TARGET|OVERLAP):(\d+)", str(p).strip()) for p in as_list(train_epochs)
    ]
    if not (found and all(found)):
        raise SettingsError(f'train_epochs must look like ["BOTH:300"], not {train_epochs!r}.')
    return {match[1]: int(match[2]) for match in found if match}


def _epochs(phases: dict[str, int], model: str, own_keys: set[str]) -> dict[str, int]:
    keys = (
        {"SOURCE": "source_epochs", "TARGET": "epochs"} if "source_epochs" in own_keys else {"BOTH": "epochs"}
    )
    if phases.keys() != keys.keys():
        example = ", ".join(f'"{phase}:100"' for phase in keys)
        raise SettingsError(f"{model} has other phases than these train_epochs. Use [{example}].")
    return {key: phases[phase] for phase, key in keys.items()}
