"""The frames as tables of plain text, ready for any markup."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from recbole_cdr_plugin.benchmark.labels import (
    CONTROL,
    ROLES,
    Label,
    is_error,
    metric_title,
    on_base,
    split_title,
)
from recbole_cdr_plugin.benchmark.summary import BREAKDOWNS
from recbole_cdr_plugin.settings.models import MODELS

MOST_FIGURES = 6  # beyond that a table shows only the compared metric, and leaves the others to the CSV


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...] = (0,)  # the others hold numbers
    best: set[tuple[int, int]] = field(default_factory=set)  # row and column


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    tables: list[Table]


def with_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Adds `split`, `name` and `rival` as printed. A base is named only where there are several."""
    has_bases = len(set(frame["base"]) - {""}) > 1

    def names(models: Any, bases: Any) -> list[str]:
        return ["" if pd.isna(m) else on_base(m, base if has_bases else "") for m, base in zip(models, bases)]

    frame = frame.reindex(columns=frame.columns.union(["against", "against base"], sort=False))
    return frame.assign(
        split=[split_title(t, None if pd.isna(b) else b) for t, b in zip(frame["task"], frame["beta"])],
        name=names(frame["model"], frame["base"]),
        rival=names(frame["against"], frame["against base"]),
    )


def failure_sections(failures: Mapping[Label, str]) -> list[Section]:
    table = Table("", ["cell", "cause"], [[str(label), cause] for label, cause in failures.items()], (0, 1))
    note = "They are left out of the tables. Running the grid again tries only these."
    return [Section("Cells without a result", note, [table])] if failures else []


def shown_figures(figures: list[str], metric: str, named: list[str]) -> list[str]:
    """Those of the `named` metrics and the compared one. With none named, all if they are few."""
    if not named and len(figures) <= MOST_FIGURES:
        return figures
    wanted = dict.fromkeys([*named, metric.split()[-1]])
    return [figure for name in wanted for figure in figures if figure.split()[-1] == name]


def published_sections(table: pd.DataFrame, published: Mapping[str, Mapping[str, Any]]) -> list[Section]:
    """For each metric that was published, our methods and the papers' down and the tasks across."""
    figures: dict[str, dict[tuple[str, str], float]] = {}
    for task, methods in published.items():
        for method in (method for method in methods if method != "source"):
            for metric, value in methods[method].items():
                figures.setdefault(metric.lower(), {})[f"{method}, as published", task] = value
    own, tables = with_names(table[table["role"] != CONTROL]).drop_duplicates(["name", "task"]), []
    for metric, theirs in figures.items():
        ours = dict(zip(zip(own["name"], own["task"]), own.get(metric, [])))
        found = ours | theirs
        names = list(dict.fromkeys(name for name, _ in found))
        grid = pd.DataFrame(
            {task: [found.get((name, task)) for name in names] for task in published}, names, dtype=float
        )
        roles = pd.Series("", grid.index)
        best = {(row, n) for n, task in enumerate(grid, 1) for row in _are_best(grid[task], roles, metric)}
        rows = [[str(name), *map(_number, values)] for name, values in grid.iterrows()]
        tables.append(Table(metric_title(metric), ["model", *published], rows, best=best))
    sources = " ".join(dict.fromkeys(str(methods["source"]) for methods in published.values()))
    return [Section("Beside the published figures", f"Source: {sources}", tables)] if tables else []


def result_sections(
    table: pd.DataFrame, breakdown: pd.DataFrame, figures: list[str], metric: str
) -> list[Section]:
    table, breakdown, title = with_names(table), with_names(breakdown), metric_title(metric)
    splits = [rows for _, rows in table.groupby("split", sort=False)]
    compared = (
        f"Means over seeds, ± their standard deviation. The difference in {title} is from the best other "
        "method, with a 95% interval and a two-sided p from resampling test users. A shuffled model was "
        "trained and tested with source histories swapped between users, and is held against the real one."
    )
    if blind := [
        name
        for name in dict.fromkeys(table["model"])
        if name in MODELS and not MODELS[name].serves_cold_users
    ]:
        compared += f" {' and '.join(blind)} cannot use a cold user's source rows, and list popular items."
    by_item = title if is_error(metric) else f"the share of test rows in the top {metric.partition('@')[2]}"
    grouped = (
        f"{title} by the user's number of source rows, and {by_item} by the item's number of training rows."
    )
    sections = [
        Section("Comparisons", compared, [_comparison(rows, figures, metric) for rows in splits]),
        Section("Breakdowns", grouped, list(_breakdowns(breakdown, metric))),
    ]
    if len(splits) > 1:
        note = f"{title}; {'lower' if is_error(metric) else 'higher'} is better."
        sections.insert(0, Section("Overview", note, [_overview(table, metric)]))
    return sections


def _number(value: float, form: str = ".4f") -> str:
    return "" if pd.isna(value) else format(value, form)


def _are_best(values: pd.Series, roles: pd.Series, metric: str) -> list[int]:
    """The places of the best figure as printed, controls aside."""
    values = values.where(roles != CONTROL).round(4)
    best = values.min() if is_error(metric) else values.max()
    return [place for place, value in enumerate(values) if value == best]


def _overview(table: pd.DataFrame, metric: str) -> Table:
    """The paper's layout: methods across, and a row for each task, beta and base."""
    roles = dict(zip(table["model"], table["role"]))
    models = sorted(roles, key=lambda model: ROLES.index(roles[model]))
    rows: list[list[str]] = []
    best = set()
    for split, found in table.groupby("split", sort=False):
        bases = [base for base in dict.fromkeys(found["base"]) if base] or [""]
        for base in bases:
            own = found[found["base"].isin([base, ""])].set_index("model").reindex(models)
            best |= {(len(rows), place + 1) for place in _are_best(own[metric], own["role"], metric)}
            rows.append([f"{split}, {base}" if len(bases) > 1 else str(split), *map(_number, own[metric])])
    return Table("", ["", *models], rows, best=best)


def _comparison(found: pd.DataFrame, figures: list[str], metric: str) -> Table:
    def figure(row: Mapping[Any, Any], name: str) -> str:
        spread = _number(row[f"{name} sd"]) if name == metric else ""
        return _number(row[name]) + (f" ± {spread}" if spread else "")

    variety = [name for name in ("coverage", "overlap") if name in found]

    def against(row: Mapping[Any, Any]) -> list[str]:
        if not row["rival"]:
            return [""] * 5
        low, high, difference = (_number(row[f"difference{end}"], "+.4f") for end in (" low", " high", ""))
        return [
            row["rival"],
            _number(row["gain over best other"], "+.1f"),
            difference,
            f"[{low}, {high}]" if low else "",
            _number(row["p"], ".3f"),
        ]

    rows = [
        [
            row["name"],
            *(figure(row, n) for n in figures),
            *(_number(row[name], ".3f") for name in variety),
            str(row["seeds"]),
            f"{row['seconds']:.2f}",
            *against(row),
        ]
        for row in found.to_dict("records")
    ]
    header = [
        "model",
        *map(metric_title, figures),
        *variety,
        "seeds",
        "train s",
        "against",
        "gain %",
        "difference",
        "95% interval",
        "p",
    ]
    best = {(place, figures.index(metric) + 1) for place in _are_best(found[metric], found["role"], metric)}
    title = f"{found['split'].iloc[0]} ({found['users'].iloc[0]:,} test users)"
    return Table(title, header, rows, (0, header.index("against")), best)


def _breakdowns(breakdown: pd.DataFrame, metric: str) -> Iterator[Table]:
    for split, found in breakdown.groupby("split", sort=False):
        header, counts, columns, best = ["model"], ["users or rows"], [], set()
        for (by, low, high), group in found.groupby(["by", "from", "to"], sort=False):
            side = "history" if by == BREAKDOWNS["user"] else "item"
            best |= {(place, len(header)) for place in _are_best(group["value"], group["role"], metric)}
            header.append(f"{side} {low}" if low == high else f"{side} {low}-{high}")
            counts.append(f"{group['count'].iloc[0]:,}")
            columns.append([_number(value) for value in group["value"]])
        rows = [list(row) for row in zip(dict.fromkeys(found["name"]), *columns)]
        yield Table(str(split), header, [*rows, counts], best=best)
