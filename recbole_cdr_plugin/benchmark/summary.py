"""Records as data frames: by cell, by method with its comparisons, and by kind of user and item."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_plugin.benchmark.labels import BASELINE, CONTROL, Label, is_error
from recbole_cdr_plugin.benchmark.measures import from_sums
from recbole_cdr_plugin.benchmark.records import Record
from recbole_cdr_plugin.benchmark.resampling import Estimate, estimates

PLACE = ("task", "beta", "base", "model", "role")
BREAKDOWNS = {"user": "source history", "item": "item popularity"}
GROUPS = 4


@dataclass(frozen=True)
class Method:
    """One row of the table: a model on one split and base, with a record for each seed."""

    label: Label
    records: list[Record]

    def stacked(self, name: str) -> np.ndarray:
        return np.stack([record.arrays[name] for record in self.records])


def methods_by_split(records: Mapping[Label, Record]) -> list[list[Method]]:
    """In the grid's order, with the controls last."""
    splits: dict[Any, dict[Any, Method]] = {}
    for label, record in records.items():
        methods = splits.setdefault(label.split, {})
        methods.setdefault((label.base, label.model), Method(label, [])).records.append(record)
    return [sorted(found.values(), key=lambda m: m.label.role == CONTROL) for found in splits.values()]


def place_of(label: Label) -> dict[str, Any]:
    return {name: getattr(label, name) for name in PLACE}


def figures_of(record: Record) -> dict[str, float]:
    result = record.result
    if warm := result.get("warm_start"):
        return {f"{state} {name}": value for state in ("cold", "warm") for name, value in warm[state].items()}
    best = result.get("best_epoch_on_test_set", {})
    return result["test_result"] | {f"best-on-test {name}": value for name, value in best.items()}


def extras_of(record: Record) -> dict[str, float]:
    """The validation figure, how varied the lists are, and the figures of each kind of user."""
    result = record.result
    extras = {f"valid {metric}": value for metric, value in result.get("valid", {}).items()}
    for kind, group in result.get("groups", {}).items():
        metric = result["settings"]["valid_metric"].lower()
        extras[f"{kind} users' {metric}"] = group["test_result"][metric]
    return extras | result.get("lists", {})


def searched_text(record: Record) -> str:
    return ", ".join(f"{key}={value}" for key, value in record.result.get("searched", {}).items())


def training_seconds(record: Record) -> float:
    return sum(seconds for stage, seconds in record.result["seconds"].items() if stage != "data")


def cell_rows(records: Mapping[Label, Record]) -> Iterator[dict[str, Any]]:
    for label, record in records.items():
        run = {"seconds": training_seconds(record), "device": record.result["device"]}
        yield (
            place_of(label)
            | {"seed": label.seed}
            | figures_of(record)
            | extras_of(record)
            | run
            | {"searched": searched_text(record)}
        )


def method_rows(methods: list[Method], metric: str) -> Iterator[dict[str, Any]]:
    """`methods` are those of one split."""
    weights, sign = methods[0].records[0].arrays["user.weight"], -1 if is_error(metric) else 1
    sums = [method.stacked(f"user.{metric}") for method in methods]
    scores = dict(zip((method.label for method in methods), estimates(metric, sums, weights)))
    ranked = sorted(scores, key=lambda label: -sign * scores[label].value)
    baseline = next((label for label in ranked if label.role == BASELINE), None)
    for method in methods:
        label, figures = method.label, pd.DataFrame(map(figures_of, method.records))
        row = place_of(label) | {"seeds": len(figures), "users": len(weights)}
        for name in figures:
            row |= {name: figures[name].mean(), f"{name} sd": figures[name].std()}
        row |= pd.DataFrame(map(extras_of, method.records)).mean().to_dict()
        row["seconds"] = np.mean([training_seconds(record) for record in method.records])
        if rival := next((other for other in ranked if _is_rival(label, other)), None):
            difference = scores[label] - scores[rival]
            row |= {"against": rival.model, "against base": rival.base}
            row |= _with_interval("difference", difference, len(weights))
            row["gain over best other"] = sign * 100 * difference.value / (scores[rival].value or np.nan)
            row["p"] = difference.p_value if len(weights) > 1 else np.nan
        if baseline and scores[baseline].value:
            gain, scale = scores[label] - scores[baseline], sign * 100 / scores[baseline].value
            row |= _with_interval("gain", Estimate(gain.value * scale, gain.resampled * scale), len(weights))
        yield row


def _is_rival(label: Label, other: Label) -> bool:
    """A control is held against its own model, and a method against those on the same base or on none."""
    if other.role == CONTROL or other == label:
        return False
    if label.role == CONTROL:
        return (other.name, other.base) == (label.name, label.base)
    return other.base == label.base or not (other.base and label.base)


def _with_interval(name: str, estimate: Estimate, users: int) -> dict[str, float]:
    low, high = estimate.interval if users > 1 else (np.nan, np.nan)
    return {name: estimate.value, f"{name} low": low, f"{name} high": high}


def breakdown_rows(methods: list[Method], metric: str) -> Iterator[dict[str, Any]]:
    """Every method of a split gets the first one's groups; a control's own histories are other users'."""
    arrays = methods[0].records[0].arrays
    for side, title in BREAKDOWNS.items():
        sizes, weights = arrays[f"{side}.size"], arrays[f"{side}.weight"]
        members = np.ones_like(sizes) if side == "user" else weights
        for inside in size_groups(sizes, members):
            low, high = sizes[inside].min(), sizes[inside].max()
            group = {"by": title, "from": low, "to": high, "count": members[inside].sum()}
            for method in methods:
                sums = method.stacked(f"{side}.{metric}")[:, inside].sum(1)
                value = from_sums(metric, sums, weights[inside].sum()).mean()
                yield place_of(method.label) | group | {"value": value}


def size_groups(sizes: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Masks of about equally many members. Equal sizes stay together, and 0 stands alone."""
    every = np.repeat(sizes, members)
    levels = np.arange(1, GROUPS + 1) / GROUPS
    tops = np.quantile(every[every > 0], levels, method="inverted_cdf") if every.any() else []
    masks = [(sizes > low) & (sizes <= high) for low, high in pairwise([-1, 0, *tops])]
    return [mask for mask in masks if mask.any()]
