"""The settings of a split, brought into agreement with each other or refused."""

from collections.abc import Mapping
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.settings.run import RowSplitConfig, SplitConfig

# The split that each key belongs to.
SPLIT_OF = {"test_from": "time", "test_users": "user", "warm_start": "user", "eval_args": "row"}


def across_domains(settings: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What changes in `settings`, which have their defaults. A key of one split chooses that split."""
    kind, eval_args = settings["split_by"], settings["eval_args"]
    asked = {key: settings[key] is not None and settings[key] is not False for key in SPLIT_OF}
    asked["eval_args"] = bool(eval_args.keys() - {"mode"})
    for key in (key for key in SPLIT_OF if asked[key]):
        if kind not in (None, SPLIT_OF[key]):
            raise SettingsError(
                f"{key}, as given, belongs to split_by {SPLIT_OF[key]}, and this run's is {kind}."
            )
        kind = SPLIT_OF[key]
    if kind == "time" and settings["recipe"] == "paper" and settings["valid_ratio"]:
        raise SettingsError(
            "The paper's recipe has no refit, so by time it would lack the validation period."
        )
    if settings["test_file"] or settings["valid_file"]:
        _check_files(kind, asked, given)
        return {"split_by": kind, "test_ratio": 0.0}
    if kind == "row":
        eval_args = _with_row_shares(eval_args, given)
        RowSplitConfig.of(eval_args)
    return {"split_by": kind, "eval_args": eval_args}


def _check_files(kind: str | None, asked: Mapping[str, bool], given: Mapping[str, Any]) -> None:
    unused = [key for key, is_asked in asked.items() if is_asked]
    unused += [
        key for key in ("test_ratio", *["valid_ratio"] * bool(given.get("valid_file"))) if given.get(key)
    ]
    if unused or kind == "row":
        raise SettingsError(
            f"test_file and valid_file are the split, so {(unused or ['split_by'])[0]} does not apply."
        )


def of_one_dataset(
    settings: Mapping[str, Any], given: Mapping[str, Any], is_sequential: bool
) -> dict[str, Any]:
    if settings["average_over"] == "row":
        raise SettingsError("average_over does not apply on one dataset, which RecBole's own loop evaluates.")
    changes = {"eval_args": _with_row_shares(settings["eval_args"], given)}
    # A repeat could otherwise be trained and tested on.
    return changes if is_sequential else changes | {"rm_dup_inter": given.get("rm_dup_inter") or "last"}


def _with_row_shares(eval_args: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Where rows are split, test_ratio and valid_ratio are shares of them."""
    if not given.keys() & {"test_ratio", "valid_ratio"}:
        return eval_args
    if "split" in given.get("eval_args", {}):
        raise SettingsError("Give either test_ratio and valid_ratio, or a split in eval_args.")
    shares = SplitConfig.of({"test_ratio": 0.1, "valid_ratio": 0.1, **given})
    training = 1 - shares.valid_ratio - shares.test_ratio
    if training <= 0:
        raise SettingsError("test_ratio and valid_ratio leave no rows to train on.")
    return eval_args | {"split": {"RS": [training, shares.valid_ratio, shares.test_ratio]}}
