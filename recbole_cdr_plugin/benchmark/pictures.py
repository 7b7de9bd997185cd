"""Which figures a benchmark's results allow, and the data behind each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_plugin.benchmark import plots
from recbole_cdr_plugin.benchmark.labels import BASELINE, METHOD, metric_title, split_title
from recbole_cdr_plugin.benchmark.records import Record
from recbole_cdr_plugin.benchmark.results import Results
from recbole_cdr_plugin.benchmark.tables import with_names

MAPPED_MODELS = ("EMCDR", "PTUPCDR")
FEWEST_TO_MAP = 3
HEAVIEST_ITEMS = 20


@dataclass(frozen=True)
class Picture:
    name: str  # of its files; never a user's text
    section: str
    caption: str
    figure: Any


@dataclass(frozen=True)
class Sample:
    """The runs that stand for a task: its first beta, base and seed, by printed name."""

    task: str
    title: str
    records: dict[str, Record]


def pictures_of(results: Results) -> Iterator[Picture]:
    table = with_names(results.table)
    looks = plots.looks_of(table)
    yield from _accuracy(table, results.metric, looks)
    for number, sample in enumerate(samples_of(results), 1):
        if len(curves := _curves(sample)):
            caption = (
                f"{sample.title}. Solid lines are the training loss, and dashed ones the validation error."
            )
            yield Picture(
                f"curves_{number}", "Learning curves", caption, plots.learning_curves(curves, looks)
            )
        if maps := _maps(sample):
            caption = (
                f"{sample.title}. t-SNE of test users' target vectors, as bridged and as fitted "
                "to their held-out rows. A cautious bridge stays near the middle, so overlap is not accuracy."
            )
            yield Picture(f"tsne_{number}", "Bridged and fitted vectors", caption, plots.vector_maps(maps))
        if len(rows := attention_of(sample)):
            heaviest = rows.sort_values("weight", ascending=False).groupby("user_id").head(HEAVIEST_ITEMS)
            caption = (
                f"{sample.title}. The weight that {rows['model'][0]} gives each source item, oldest first."
            )
            yield Picture(f"attention_{number}", "Attention", caption, plots.attention(heaviest.sort_index()))


def _accuracy(table: pd.DataFrame, metric: str, looks: plots.Looks) -> Iterator[Picture]:
    title, first = metric_title(metric), table[table["split"].isin(table.drop_duplicates("task")["split"])]
    if "gain" in first and (first["role"] != BASELINE).any():
        caption = f"Gain in {title} over the best baseline, with 95% intervals from resampling test users."
        yield Picture("gain", "Accuracy", caption, plots.gains(first, metric, looks))
    varied = table.groupby("task").filter(lambda rows: rows["beta"].nunique() > 1)
    if len(varied):
        caption = f"{title} against beta, the share of shared users held out. Bars are the spread over seeds."
        yield Picture("beta", "Accuracy", caption, plots.against_beta(varied, metric, looks))
    caption = f"{title} against training time. A shared stage counts in full for each model that has it."
    yield Picture("time", "Accuracy", caption, plots.against_time(first, metric, looks))


def samples_of(results: Results) -> list[Sample]:
    samples: dict[str, Sample] = {}
    names = iter(with_names(results.table)["name"])  # the table has a row for each method, in this order
    for methods in results.splits:
        label, base = methods[0].label, next((m.label.base for m in methods if m.label.base), "")
        named = [(next(names), method) for method in methods]
        records = {n: m.records[0] for n, m in named if m.label.role == METHOD and m.label.base in (base, "")}
        samples.setdefault(label.task, Sample(label.task, split_title(*label.split), records))
    return list(samples.values())


def _curves(sample: Sample) -> pd.DataFrame:
    """A stage that several models share is drawn once. Each model's own stage gets its own panel."""
    stages: dict[str, list[pd.DataFrame]] = {}
    for name, record in sample.records.items():
        points = pd.DataFrame(record.result["curves"], columns=["stage", "epoch", "loss", "valid"])
        for stage, curve in points.astype({"valid": float}).groupby("stage", sort=False):
            if len(curve) > 1 or not str(stage).endswith("refit"):
                stages.setdefault(f"{stage} {curve['loss'].tolist()}", []).append(curve.assign(name=name))
    panels = []
    for curve, *equal in stages.values():
        owner = curve["name"].iloc[0] + (f" and {len(equal)} more" if equal else "")
        panels.append(curve.assign(panel=f"{curve['stage'].iloc[0]}: {owner}"))
    return pd.concat(panels) if panels else pd.DataFrame()


def _maps(sample: Sample) -> dict[str, np.ndarray]:
    bridged = {name: record for name, record in sample.records.items() if "vectors.fitted" in record.arrays}
    chosen = {name: record for name, record in bridged.items() if record.result["model"] in MAPPED_MODELS}
    return {
        name: _tsne(record.arrays["vectors.fitted"], record.arrays["vectors.bridged"])
        for name, record in (chosen or bridged).items()
        if len(record.arrays["vectors.fitted"]) >= FEWEST_TO_MAP
    }


def _tsne(fitted: np.ndarray, bridged: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    points = np.concatenate([fitted, bridged])
    tsne = TSNE(perplexity=min(30, len(points) / 4), init="random", random_state=0)
    return tsne.fit_transform(points).reshape(2, len(fitted), 2)


def attention_of(sample: Sample) -> pd.DataFrame:
    for name, record in sample.records.items():
        if rows := record.result.get("attention"):
            return pd.DataFrame({"task": sample.task, "model": name, **row} for row in rows)
    return pd.DataFrame()
