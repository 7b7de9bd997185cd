"""`evaluate`: a saved run, or another tool's answers, on rows that neither has seen."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_cdr_plugin.benchmark.labels import PER_USER, is_error
from recbole_cdr_plugin.benchmark.measures import summed
from recbole_cdr_plugin.benchmark.outside import Outside, read_answers
from recbole_cdr_plugin.benchmark.resampling import estimates
from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError, unknown
from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import ABOVE_ZERO, DomainSchema, Schema
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.held_out_files import read_held_out
from recbole_cdr_plugin.data.rows import as_table, unseen_rows
from recbole_cdr_plugin.estimators.factory import build_estimator
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.recbole.evaluation import metrics
from recbole_cdr_plugin.scoring.answering import Examiner
from recbole_cdr_plugin.scoring.outcome import Outcome
from recbole_cdr_plugin.serving.loading import load_scorer
from recbole_cdr_plugin.serving.saved import load_snapshot
from recbole_cdr_plugin.serving.snapshot import Snapshot
from recbole_cdr_plugin.settings.models import MODELS, baselines_for
from recbole_cdr_plugin.settings.resolve import complete
from recbole_cdr_plugin.settings.run import EvaluationConfig
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import NO_OPTIONS, read_table

KEYS = (
    "metrics",
    "topk",
    "eval_args",
    "average_over",
    "valid_metric",
    "metric_decimal_place",
    "tail_ratio",
    "split_seed",
)


def evaluate(
    run: str | Path | None = None,
    *,
    test_file: Any,
    lists: Any = None,
    predictions: Any = None,
    train_file: Any = None,
    model: str | type | None = None,
    options: ReadOptions = NO_OPTIONS,
    **settings: Any,
) -> dict[str, Any]:
    """Score a saved run, or another tool's answers, beside the baselines. A table is a path or a DataFrame.

    Args:
        run: A run's folder. With `lists` or `predictions`, only its training rows are used.
        test_file: Target rows that training did not have.
        lists: Another tool's user_id, rank and item_id.
        predictions: Another tool's user_id, item_id and prediction.
        train_file: The target rows that the other tool was trained on, in place of `run`.
        model: As for `Recommender`.
        options: How `test_file` and `train_file` are read.
        **settings: metrics, topk, eval_args (its mode), average_over, and for another tool threshold.

    Returns:
        `test_result` and `baselines` by metric; `intervals` of 95% from resampling users; the `difference`
        from the best baseline; `counts`; and for lists their variety under `lists`.

    Raises:
        CdrError: If a test row is a training row, a table cannot be read, or a setting is wrong.
    """
    is_outside = lists is not None or predictions is not None
    _check_sources(run, lists, predictions, train_file)
    saved = load_snapshot(Path(run).expanduser()) if run else None
    if saved and not is_outside:
        config = _settings(saved.settings["objective"], saved.settings, settings, KEYS)
        schema, known, name = saved.schema, saved.known, saved.settings["model"]
        scorer, listable = load_scorer(saved, model), saved.arrays["item_basis"] > 0
        test = read_held_out(test_file, schema, options)
    else:
        config, test = _outside_test(saved, test_file, lists is not None, settings, options)
        answers, training = read_answers(lists, predictions), _training_rows(saved, train_file, options)
        schema, known = _joined(config, training, test, answers)
        scorer, name = Outside(None, schema), "lists" if predictions is None else "predictions"
        scorer.take_answers(answers, are_lists=lists is not None)
        listable = scorer.described_items()
    held_out = schema.to_predict(unseen_rows(test, schema, known, "the test file"))
    if not held_out:
        raise DataError("No row of the test file is new to its user and counts as a like.")
    counts = known.target.item_counts

    def examiner(listable: np.ndarray, medians: dict[str, np.ndarray]) -> Examiner:
        protocol = config["mode"], max(config["topk"]), config["average_over"] == "row", config["split_seed"]
        return Examiner(schema, counts, listable, *protocol, medians)

    outcomes = {
        name: examiner(listable, saved.group("medians") if saved and not is_outside else {})(scorer, held_out)
    }
    for baseline in (
        baselines_for(config["objective"], known.target.times is not None) if counts.any() else ()
    ):
        estimator = build_estimator(MODELS[baseline], config, schema)
        estimator.fit(schema.relevant(known), None, Context(verbose=False))
        outcomes[f"baseline {baseline}"] = examiner(counts > 0, {})(estimator.scorer(), held_out)
    return _result(
        config, outcomes, np.pad(counts, (0, held_out.interactions.n_items - len(counts))), len(held_out)
    )


def _check_sources(run: Any, lists: Any, predictions: Any, train_file: Any) -> None:
    n_answers = (lists is not None) + (predictions is not None)
    if n_answers > 1 or not (n_answers or run):
        raise SettingsError("Give a run's folder, or one of --lists and --predictions.")
    if run and train_file is not None:
        raise SettingsError("Give either a run's folder or --train_file: each holds the training rows.")


def _settings(
    objective: str, of_run: dict[str, Any], given: dict[str, Any], keys: tuple[str, ...]
) -> dict[str, Any]:
    if others := sorted(given.keys() - set(keys)) + sorted(
        dict(given.get("eval_args", {})).keys() - {"mode"}
    ):
        raise unknown("setting of evaluate", others[0], keys)
    usual: dict[str, Any] = {
        key: of_run[key] for key in ("metrics", "topk", "average_over", "split_seed") if key in of_run
    }
    usual |= {"eval_args": {"mode": of_run["eval_args"]["mode"]}} if of_run else {}
    task = {"model": "TGT", "objective": objective, "source_domain": "source", "target_domain": "target"}
    config = complete(task | usual | given)
    return config | {"mode": EvaluationConfig.of(config).modes["test"]}


def _outside_test(
    saved: Snapshot | None, test_file: Any, are_lists: bool, settings: dict[str, Any], options: ReadOptions
) -> tuple[dict[str, Any], pa.Table]:
    """The settings and test rows for another tool's answers. A ranking run says what counts as a hit."""
    keys = (*KEYS, "threshold")
    if not are_lists:
        return _settings("rating", {}, settings, keys), read_table(
            test_file, [USER, ITEM, RATING], [TIME], options
        )
    if saved and (least := saved.schema.target.least_success or saved.schema.target.least_relevant):
        config = _settings("ranking", {}, {"threshold": {RATING: least}} | settings, keys)
        return config, read_held_out(test_file, saved.schema, options)
    return _settings("ranking", {}, settings, keys), read_table(
        test_file, [USER, ITEM], [RATING, TIME], options
    )


def _training_rows(saved: Snapshot | None, train_file: Any, options: ReadOptions) -> pa.Table:
    if saved:
        owned = saved.schema.owned_in_target(saved.known.target)
        return as_table(owned, saved.schema.users, saved.schema.target.items)
    if train_file is None:
        return pa.table({USER: pa.array([], pa.string()), ITEM: pa.array([], pa.string())})
    return read_table(train_file, [USER, ITEM], [RATING, TIME], options)


def _joined(config: dict[str, Any], training: pa.Table, *others: pa.Table) -> tuple[Schema, Histories]:
    """The training rows under a numbering that also has the ids of the other tables."""
    if not len(training) and config["mode"] not in ("full", "labeled"):
        raise SettingsError(
            "Negatives are drawn from the training items. Give a run's folder or --train_file."
        )
    users, items = (
        Vocabulary.sorted(*(t[field].combine_chunks() for t in (training, *others))) for field in (USER, ITEM)
    )
    least = (
        next(iter((config["threshold"] or {"": ABOVE_ZERO}).values()))
        if config["objective"] == "ranking"
        else None
    )
    names = training.column_names
    values = training[RATING].to_numpy() if RATING in names else np.full(len(training), np.nan)
    times = training[TIME].to_numpy() if TIME in names else None
    entries = users.encode(training[USER]), items.encode(training[ITEM]), values
    target = Interactions.from_entries(*entries, (len(users), len(items)), times)
    known = Histories(np.arange(len(users)), Interactions.empty(len(users), 1), target)
    return Schema(users, DomainSchema("the target", items, least_relevant=least)), known


def _result(
    config: dict[str, Any], outcomes: dict[str, Outcome], item_counts: np.ndarray, n_users: int
) -> dict[str, Any]:
    (name, own), *baselines = outcomes.items()
    figures = [
        metrics(defaultdict(lambda: None, config), outcome, item_counts) for outcome in outcomes.values()
    ]
    sums = [summed(outcome, figures[0], np.zeros(n_users), item_counts) for outcome in outcomes.values()]
    names = [baseline.removeprefix("baseline ") for baseline, _ in baselines]
    result: dict[str, Any] = {
        "model": name,
        "test_result": figures[0],
        "baselines": dict(zip(names, figures[1:])),
    }
    result |= {
        "intervals": {},
        "difference": {},
        "counts": {"test_users": n_users, "test_rows": len(own.held_out)},
    }
    for metric in (metric for metric in figures[0] if metric.partition("@")[0] in PER_USER):
        ours, *theirs = estimates(
            metric, [arrays[f"user.{metric}"][None] for arrays in sums], sums[0]["user.weight"]
        )
        result["intervals"][metric] = list(ours.interval)
        if theirs:
            best = int(np.argmax([-e.value if is_error(metric) else e.value for e in theirs]))
            gap = ours - theirs[best]
            compared = {
                "against": names[best],
                "value": gap.value,
                "interval": list(gap.interval),
                "p": gap.p_value,
            }
            result["difference"][metric] = compared
    if names:
        result["test_rows_on_new_items"] = round(float(np.mean(item_counts[own.held_out.items] == 0)), 4)
    if config["mode"] == "full":
        result["lists"] = own.variety(int(np.count_nonzero(item_counts)) or len(item_counts) - 1)
    return result


def table_of(result: dict[str, Any]) -> pd.DataFrame:
    """The figures, their intervals and the baselines', a row each."""
    ends = {
        end: {m: pair[place] for m, pair in result["intervals"].items()}
        for place, end in enumerate(("low", "high"))
    }
    rows = {result["model"]: result["test_result"], "  95% from": ends["low"], "  95% to": ends["high"]}
    return pd.DataFrame.from_dict(rows | result["baselines"], orient="index")
