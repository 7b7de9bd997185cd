"""The settings that belong to no model: the run, its data, its split and its evaluation."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings.base import Config, Names, Number, Whole, as_list, setting

RATING_METRICS = ("MAE", "RMSE")
RANKING_METRICS = (
    *("Recall", "NDCG", "MRR", "Hit", "Precision", "MAP", "GAUC"),
    *("ItemCoverage", "AveragePopularity", "ShannonEntropy", "GiniIndex", "TailPercentage"),
)
Ratios = Annotated[list[Annotated[Number, Field(ge=0)]], Field(min_length=3, max_length=3)]
Cutoffs = Annotated[list[Annotated[Whole, Field(ge=1, le=1000)]], BeforeValidator(as_list)]


def asks_for_errors(settings: Mapping[str, Any]) -> bool:
    return any(str(metric).upper() in RATING_METRICS for metric in as_list(settings.get("metrics")))


class TaskConfig(Config):
    """What is predicted, and by which procedure."""

    objective: Literal["rating", "ranking"] = setting("rating", "Predict ratings, or top-k lists.")
    recipe: Literal["tuned", "paper"] = setting("tuned", "Ours, or the published procedure.")
    threshold: dict[str, Number] | None = setting(
        None, "For ranking, as in {rating: 4}: the least rating that is a like. Without it, any above 0 is."
    )

    @model_validator(mode="after")
    def _agree(self) -> "TaskConfig":
        if self.recipe == "paper" and self.objective == "ranking":
            raise SettingsError("The paper's procedure predicts ratings only. Use recipe tuned for ranking.")
        if self.threshold and self.objective == "rating":
            raise SettingsError(
                "Errors are measured on raw ratings: drop threshold, or use objective ranking."
            )
        return self


class RunConfig(Config):
    """The run."""

    seed: Whole = setting(2020, "Of training; it leaves the split alone.", ge=0, le=2**32 - 1)
    output_dir: str | Literal[False] | None = setting(
        None, "By default a new folder under runs/; False for none."
    )
    overwrite: bool = setting(False, "Replace a run that is in output_dir.")
    use_gpu: bool = setting(True, "Use a GPU if there is one. The paper's recipe does so only if asked.")
    gpu_id: str | list[int] | None = setting("0", "The GPU of each process, within CUDA_VISIBLE_DEVICES.")
    show_progress: bool = setting(True, "Bars appear only on a terminal.")
    tensorboard_dir: str | Literal[False] | None = setting(
        None, "By default in the run's folder; False for none."
    )
    reproducibility: bool = setting(True, "RecBole's: keep cuDNN deterministic.")
    log_wandb: bool = setting(False, "RecBole's: send the losses to Weights & Biases.")
    wandb_project: str = setting("recbole", "The project there.")


class ProcessConfig(Config):
    """Several processes."""

    nproc: Whole = setting(1, "Processes on this machine.", ge=1)
    world_size: Whole = setting(-1, "Processes on all machines, if there are several.")
    group_offset: Whole = setting(0, "The rank of this machine's first process.", ge=0)
    ip: str = setting("localhost", "The address of the first process.")
    port: str = setting("5678", "Its port.")


class FilesConfig(Config):
    """Atomic files."""

    data_path: str = setting("atomic_data", "The folder that has a folder for each domain.")
    USER_ID_FIELD: str = setting(USER, "The field of user ids.")
    ITEM_ID_FIELD: str = setting(ITEM, "The field of item ids.")
    RATING_FIELD: str | None = setting(RATING, "The field of ratings.")
    TIME_FIELD: str | None = setting(TIME, "The field of times.")
    field_separator: str = setting("\t", "What stands between fields.", min_length=1, max_length=1)
    encoding: str | None = setting(None, "The text encoding, if not UTF-8.")
    load_col: dict[str, list[str] | Literal["*"]] | None = setting(
        None, "RecBole's. Ratings and times are read unless its `inter` leaves them out."
    )

    @property
    def fields(self) -> dict[str, str]:
        """The files' name for each field that is read."""
        loaded = (self.load_col or {}).get("inter", "*")
        optional = {RATING: self.RATING_FIELD, TIME: self.TIME_FIELD}
        read = {field: name for field, name in optional.items() if name and (loaded == "*" or name in loaded)}
        return {USER: self.USER_ID_FIELD, ITEM: self.ITEM_ID_FIELD, **read}


class DomainsConfig(FilesConfig):
    """Domains."""

    source_domain: str | list[str] = setting(..., "A folder under data_path, a DataFrame, or a list of them.")
    target_domain: str = setting(..., "The same. `cdr train` also takes a list, and makes a run for each.")
    domain_settings: dict[str, dict[str, Any]] | None = setting(
        None, "Each domain's own files and filters, by name: what RecBole-CDR's mappings become."
    )
    user_link_file_path: str | None = setting(
        None, "With those: an atomic file of source and target user ids."
    )
    item_link_file_path: str | None = setting(None, "The same for items.")
    downloads: dict[str, Any] | None = setting(None, "Where missing domains are fetched from; see data.md.")
    user_matching: Literal["exact", "loose"] | None = setting(
        None,
        'loose links ids that differ only in zeros, case, spaces or ".0", and exact keeps them apart. '
        "By default a run with many such ids stops.",
    )
    event_weights: dict[str, float] | None = setting(
        None, "Of an `event` field, as in {view: 1, purchase: 10}. By default those given to `convert`."
    )
    owned_events: Names | None = setting(None, "Those that take an item off lists. By default the strongest.")
    success_events: Names | None = setting(None, "Those that are hits in a test. By default the strongest.")

    @field_validator("event_weights", mode="before")
    @classmethod
    def _as_weights(cls, weights: Any) -> Any:
        from recbole_cdr_plugin.tables.events import parse_event_weights

        return None if weights is None else parse_event_weights(weights)

    @property
    def sources(self) -> list[str]:
        return as_list(self.source_domain)

    @property
    def links(self) -> dict[str, Path]:
        """The link files, by the field that they link."""
        paths = {USER: self.user_link_file_path, ITEM: self.item_link_file_path}
        return {field: Path(path).expanduser() for field, path in paths.items() if path}

    @model_validator(mode="after")
    def _are_distinct(self) -> "DomainsConfig":
        if len({*self.sources, self.target_domain}) <= len(self.sources):
            raise SettingsError("A domain cannot be a source twice, or both source and target.")
        if (self.user_link_file_path or self.item_link_file_path) and not self.domain_settings:
            raise SettingsError("Link files need domains in RecBole-CDR's form, as in {dataset: books}.")
        return self


class DirectionsConfig(Config):
    """Both directions."""

    reverse: bool = setting(False, "`cdr train` also makes the runs with sources and targets swapped.")


class SplitConfig(Config):
    """The split."""

    split_by: Literal["user", "time", "row"] | None = setting(
        None, "user, time or row. By default time for ranking when all domains have times, and else user."
    )
    test_from: Number | None = setting(
        None, "The cut in time: a date, or a number on the data's clock. By default the target's last tenth."
    )
    test_file: str | None = setting(None, "Held-out target rows to test on: a file or a DataFrame.")
    valid_file: str | None = setting(None, "The same for validation. They never join the model.")
    test_ratio: Number = setting(
        0.2, "Of the shared users: the paper's beta. 0 trains on everything.", ge=0, le=0.99
    )
    test_users: str | list[str] | None = setting(
        None, "A file or a list of user ids, in place of test_ratio."
    )
    valid_ratio: Number = setting(0.15, "Of the shared users who are not tested.", ge=0, le=0.99)
    split_seed: Whole = setting(2020, "Decides who is held out.", ge=0, le=2**32 - 1)
    same_items: bool | None = setting(
        None, "Whether an item id of two domains is one product. By default the training users' rows tell."
    )
    hide_shared_items: bool = setting(
        True, "Hide such a product from the source rows of a user tested on it."
    )
    shuffle_histories: bool = setting(False, "A control: shared users swap their source rows at random.")
    warm_start: bool = setting(False, "Also run the paper's warm-start experiment.")

    @field_validator("test_from", mode="before")
    @classmethod
    def _as_seconds(cls, moment: Any) -> Any:
        """A date without a zone counts as UTC, as in the data."""
        if not (
            isinstance(moment, date) or (isinstance(moment, str) and re.match(r"\s*\d+\D+\d+\D", moment))
        ):
            return moment
        try:
            parsed = datetime.fromisoformat(str(moment).strip().replace("Z", "+00:00"))
        except ValueError:
            raise SettingsError(
                f"test_from must be a date such as 2013-10-01, or a number, not '{moment}'."
            ) from None
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)).timestamp()

    @field_validator("test_users", mode="before")
    @classmethod
    def _as_ids(cls, users: Any) -> Any:
        from recbole_cdr_plugin.tables.reader import read_ids

        return users if isinstance(users, str | None) else read_ids(users, USER)


class RowSplitConfig(Config):
    """The part of RecBole's eval_args that splits rows."""

    split: dict[Literal["RS", "LS"], Ratios | Literal["valid_and_test", "valid_only", "test_only"]] = Field(
        {"RS": [0.8, 0.1, 0.1]}, min_length=1, max_length=1
    )
    order: Literal["RO", "TO"] = "RO"
    group_by: Literal["user", "none"] | None = "user"

    @model_validator(mode="after")
    def _agree(self) -> "RowSplitConfig":
        ratios, mode = self.split.get("RS", [1]), self.split.get("LS", "")
        if not (isinstance(ratios, list) and ratios[0] and isinstance(mode, str)) or (
            mode and self.group_by != "user"
        ):
            raise SettingsError(
                "The split of eval_args must be like {RS: [8, 1, 1]}, or by user {LS: valid_and_test}."
            )
        return self


class EvaluationConfig(Config):
    """Evaluation."""

    metrics: Names = setting(list(RATING_METRICS), "RecBole's metrics.", min_length=1)
    topk: Cutoffs = setting([10], "The lists' lengths, up to 1,000.", min_length=1)
    valid_metric: str = setting("RMSE", "What HyperTuning and early stopping go by.")
    eval_args: dict[str, Any] = setting(
        {"mode": "labeled"},
        "RecBole's. A mode such as uni999 or pop100 samples negatives. Its split and order split by row.",
    )
    average_over: Literal["user", "row"] = setting("user", "What a list metric is the mean over.")
    point_estimate: Literal["mean", "median"] = setting(
        "mean", "The rating predicted. The median has the lower MAE."
    )
    eval_batch_size: Whole = setting(2**18, "Scores at a time in RecBole's loop, on one dataset.", ge=1)
    metric_decimal_place: Whole = setting(4, "Decimals of a figure.", ge=0)
    tail_ratio: Number | None = setting(None, "RecBole's, for TailPercentage.")

    @property
    def modes(self) -> dict[str, Any]:
        """For "valid" and for "test", as RecBole fills them in."""
        mode = self.eval_args["mode"]
        modes = mode if isinstance(mode, dict) else {"test": mode}
        return {phase: modes.get(phase, modes.get("valid", modes.get("test"))) for phase in ("valid", "test")}

    def check(self, objective: str) -> None:
        usable = RATING_METRICS if objective == "rating" else RANKING_METRICS
        for name in self.metrics:
            if name.lower() not in map(str.lower, usable):
                raise unknown(f"metric for objective {objective}:", name, usable)
        for mode in self.modes.values():
            if not re.fullmatch(
                "labeled" if objective == "rating" else r"full|(uni|pop)[1-9]\d{0,3}", str(mode)
            ):
                raise SettingsError(f"The mode {mode} of eval_args is none for objective {objective}.")
        if others := sorted(self.eval_args.keys() - {"mode", *RowSplitConfig.model_fields}):
            raise unknown("key of eval_args", others[0], ["mode", *RowSplitConfig.model_fields])
        key, value = ("average_over", "row") if objective == "rating" else ("point_estimate", "median")
        if getattr(self, key) == value:
            raise SettingsError(f"{key} does not apply to objective {objective}.")
        if self.valid_metric.lower() != self.nearest_valid_metric().lower():
            raise SettingsError(f"valid_metric {self.valid_metric} is not among the metrics and their topk.")

    def nearest_valid_metric(self) -> str:
        """`valid_metric`, or the nearest to it among the metrics and cut-offs."""
        name, _, cutoff = self.valid_metric.partition("@")
        name = name if name.lower() in map(str.lower, self.metrics) else self.metrics[0]
        if name.upper() in (*RATING_METRICS, "GAUC"):
            return name
        return f"{name}@{cutoff if cutoff in map(str, self.topk) else self.topk[0]}"


# Defaults that follow from the objective, the recipe or the model.
DEFAULTS_FOR: dict[str, dict[str, Any]] = {
    "ranking": {
        "metrics": ["Recall", "NDCG", "MRR", "Hit", "Precision"],
        "valid_metric": "NDCG@10",
        "eval_args": {"mode": "full"},
        "eval_batch_size": 2**24,
    },
    # The paper's small batches are faster in the compiled kernels than on a GPU.
    "paper": {"use_gpu": False, "valid_ratio": 0.0, "hide_shared_items": False, "history_above": 3.0},
    "DIFSR": {
        "metrics": ["Recall", "NDCG"],
        "topk": [10, 20],
        "valid_metric": "NDCG@20",
        "eval_args": {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user", "mode": "full"},
        "eval_batch_size": 256,
    },
}
