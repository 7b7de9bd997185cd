"""The settings that belong to no model: the run, its data, its split and its evaluation."""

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
Cutoffs = Annotated[list[Annotated[Whole, Field(ge=1, le=1000)]], BeforeValidator(as_list)]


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
    use_gpu: bool = setting(True, "Use a GPU if there is one.")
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
    target_domain: str = setting(..., "A folder under data_path, or a DataFrame.")
    downloads: dict[str, Any] | None = setting(None, "Where missing domains are fetched from; see data.md.")
    user_matching: Literal["exact", "loose"] | None = setting(
        None,
        'loose links ids that differ only in zeros, case, spaces or ".0", and exact keeps them apart. '
        "By default a run with many such ids stops.",
    )

    @property
    def sources(self) -> list[str]:
        return as_list(self.source_domain)

    @model_validator(mode="after")
    def _are_distinct(self) -> "DomainsConfig":
        if len({*self.sources, self.target_domain}) <= len(self.sources):
            raise SettingsError("A domain cannot be a source twice, or both source and target.")
        return self


class SplitConfig(Config):
    """The split."""

    test_ratio: Number = setting(0.2, "The paper's beta; 0 trains on everyone.", ge=0, le=0.99)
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

    @field_validator("test_users", mode="before")
    @classmethod
    def _as_ids(cls, users: Any) -> Any:
        from recbole_cdr_plugin.tables.reader import read_ids

        return users if isinstance(users, str | None) else read_ids(users, USER)


class EvaluationConfig(Config):
    """Evaluation."""

    metrics: Names = setting(list(RATING_METRICS), "RecBole's metrics.", min_length=1)
    topk: Cutoffs = setting([10], "The lists' lengths, up to 1,000.", min_length=1)
    valid_metric: str = setting("RMSE", "What HyperTuning and early stopping go by.")
    eval_args: dict[str, Any] = setting({"mode": "labeled"}, "RecBole's. Its split is that of one dataset.")
    eval_batch_size: Whole = setting(2**18, "Scores at a time in RecBole's loop, on one dataset.", ge=1)
    metric_decimal_place: Whole = setting(4, "Decimals of a figure.", ge=0)
    tail_ratio: Number | None = setting(None, "RecBole's, for TailPercentage.")

    def check(self, objective: str) -> None:
        usable = RATING_METRICS if objective == "rating" else RANKING_METRICS
        for name in self.metrics:
            if name.lower() not in map(str.lower, usable):
                raise unknown(f"metric for objective {objective}:", name, usable)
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
    "paper": {"valid_ratio": 0.0, "hide_shared_items": False, "history_above": 3.0},
    "DIFSR": {
        "metrics": ["Recall", "NDCG"],
        "topk": [10, 20],
        "valid_metric": "NDCG@20",
        "eval_args": {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user", "mode": "full"},
        "eval_batch_size": 256,
    },
}
