"""Which values the staged models' settings may take, alone and together."""

from collections.abc import Mapping
from math import inf
from typing import Any

from recbole_cdr_plugin.core.defaults import as_list
from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.core.ranges import require_number

CHOICES: dict[str, Any] = {
    "recipe": ("tuned", "paper"),
    "objective": ("rating", "ranking"),
    "base_model": ("MF", "GMF", "DNN", "FM"),
    "bridge_loss": ("task", "mapping"),
    "history_encoder": ("attention", "DIFSR"),
    "user_matching": (None, "exact", "loose"),
    "same_items": (None, True, False),
}
WHOLE_NUMBERS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("seed", "split_seed"), (0, 2**32 - 1)),
    **dict.fromkeys(
        ("train_batch_size", "meta_batch_size", "mapping_batch_size", "user_batch_size"), (1, inf)
    ),
    **dict.fromkeys(("epochs", "als_sweeps", "eval_batch_size"), (1, inf)),
    "embedding_size": (1, 256),
    "history_length": (1, 1000),
    "meta_hidden_size": (1, 4096),
    "mapping_hidden_size": (0, 4096),
    "stopping_step": (0, inf),
}
NUMBERS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("test_ratio", "valid_ratio"), (0, 0.99)),
    **dict.fromkeys(("learning_rate", "reg_weight"), (1e-9, inf)),
    "neighbour_weight": (0, 1),
    "triplet_weight": (0, inf),
    "history_above": (-inf, inf),
}
SWITCHES = ("hide_shared_items", "shuffle_histories", "warm_start", "use_gpu", "show_progress", "overwrite")
LONGEST_TESTED_LIST = 1000
OPTIONAL = ("reg_weight", "history_above")
# RecBole settings that would otherwise be accepted and have no effect.
NOT_FOR_STAGES = {"learner": "adam", "weight_decay": 0, "clip_grad_norm": None, "train_neg_sample_args": None}
NOT_FOR_TWO_DOMAINS = (
    "user_inter_num_interval",
    "item_inter_num_interval",
    "val_interval",
    "benchmark_filename",
    "normalize_field",
    "normalize_all",
    "save_dataset",
    "save_dataloaders",
)
ONLY_OBJECTIVE = {"Mean": "rating", "Bias": "rating", "Popularity": "ranking"}


def check_values(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if key in CHOICES and value not in CHOICES[key]:
            raise unknown(key, value, [str(choice) for choice in CHOICES[key] if choice is not None])
        if key in SWITCHES and value not in (True, False):
            raise SettingsError(f"{key} must be True or False, not {value!r}.")
        if key == "topk":
            for cut in as_list(value) or [value]:
                require_number(key, cut, 1, LONGEST_TESTED_LIST, whole=True)
        if key in WHOLE_NUMBERS:
            require_number(key, value, *WHOLE_NUMBERS[key], whole=True)
        if key in NUMBERS and not (key in OPTIONAL and value is None):
            require_number(key, value, *NUMBERS[key])


def check_staged(model: str, settings: Mapping[str, Any]) -> None:
    """`settings` are the model's defaults with the user's values over them."""
    check_values(settings)
    objective = settings["objective"]
    if ONLY_OBJECTIVE.get(model, objective) != objective:
        raise SettingsError(f"{model} is a baseline for objective {ONLY_OBJECTIVE[model]} only.")
    if model in CHOICES["base_model"] and settings["base_model"] != model:
        raise SettingsError(f"{model} is a base itself. For another base use --model=TGT.")
    if settings["recipe"] == "paper" and objective == "ranking":
        raise SettingsError("The paper's procedure predicts ratings only. Use recipe tuned for ranking.")
    for key, harmless in NOT_FOR_STAGES.items():
        if settings.get(key, harmless) != harmless:
            raise SettingsError(f"{key} does not apply to {model}, whose recipe fixes how it is fitted.")
    rating = settings.get("RATING_FIELD", "rating")
    if objective == "rating" and (
        settings.get("threshold")
        or settings.get("normalize_all")
        or rating in (settings.get("normalize_field") or ())
    ):
        raise SettingsError(
            "Errors are measured on raw ratings: drop threshold and normalize_*, or use objective ranking."
        )
    check_threshold(settings)


def check_threshold(settings: Mapping[str, Any]) -> None:
    threshold, rating = settings.get("threshold"), settings.get("RATING_FIELD", "rating")
    if threshold is not None and not (
        isinstance(threshold, dict)
        and list(threshold) == [rating]
        and isinstance(threshold[rating], int | float)
    ):
        raise SettingsError(f"threshold must look like {{{rating}: 4}}, not {threshold!r}.")


def check_two_domains(settings: Mapping[str, Any]) -> None:
    for key in NOT_FOR_TWO_DOMAINS:
        if settings.get(key) and settings[key] != "[0,inf)":
            raise SettingsError(
                f"{key} does not apply across domains. To filter, use `cdr convert --k_core`."
            )
    if set(settings["eval_args"]["mode"].values()) - {"full", "labeled"}:
        raise SettingsError("Across domains all target items are ranked: eval_args mode must be full.")
