"""The report's figures. They use no pyplot, so they need no display and leave the caller's figures alone."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from recbole_cdr_plugin.benchmark.labels import BASELINE, CONTROL, METHOD, ROLES, metric_title
from recbole_cdr_plugin.benchmark.markup import one_line
from recbole_cdr_plugin.core.files import replacing

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a title may hold dollar signs
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cdr",
    "pdf.fonttype": 42,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
# Okabe and Ito's colours, which stay apart under colour blindness. Markers tell the rest apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vP<>X"
GREY = "#777777"
TITLE_LENGTH = 36
Looks = Mapping[str, dict[str, Any]]


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser draws the SVG with its own fonts
        yield


def save(figure: Figure, stem: Path) -> bytes:
    """Write the PDF and the SVG, and return the SVG."""
    for kind, date in (("pdf", "CreationDate"), ("svg", "Date")):
        with replacing(stem.with_suffix(f".{kind}")) as partial:
            figure.savefig(partial, format=kind, metadata={date: None})
    return stem.with_suffix(".svg").read_bytes()


def looks_of(table: pd.DataFrame) -> Looks:
    """A method looks the same in every figure."""
    colours, looks = cycle(COLOURS), {}
    roles = dict(zip(table["name"], table["role"]))
    for (name, role), marker in zip(sorted(roles.items(), key=lambda r: ROLES.index(r[1])), cycle(MARKERS)):
        line = {METHOD: "-", BASELINE: "--", CONTROL: ":"}[role]
        looks[name] = {
            "color": next(colours) if role == METHOD else GREY,
            "marker": marker,
            "linestyle": line,
        }
    return looks


def _panels(titles: Sequence[Any], height: float = 2.7, across: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), across)
    rows = -(-len(titles) // columns)
    figure = Figure((max(3.3 * columns, 5.5), height * rows + 0.1), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for panel, title in zip(panels, titles):
        panel.set_title(one_line(str(title)))
    return figure, panels


def _with_legend(figure: Figure, handles: Mapping[str, Any]) -> Figure:
    columns = 3 if figure.get_figwidth() < 7 else 5
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(handles) // columns))
    figure.legend(handles.values(), map(one_line, handles), loc="outside lower center", ncols=columns)
    return figure


def gains(table: pd.DataFrame, metric: str, looks: Looks) -> Figure:
    splits = dict(list(table[table["role"] != BASELINE].groupby("split", sort=False)))
    figure, panels = _panels(list(splits), 0.75 + 0.19 * max(map(len, splits.values())))
    for panel, found in zip(panels, splits.values()):
        panel.axvline(0, color=GREY, linewidth=0.8)
        for place, row in enumerate(found.to_dict("records")):
            look = looks[row["name"]]
            panel.hlines(place, row["gain low"], row["gain high"], color=look["color"])
            panel.plot(row["gain"], place, **look, markersize=4.5)
        panel.set_yticks(range(len(found)), [one_line(name) for name in found["name"]])
        panel.set(ylim=(len(found) - 0.5, -0.5), xlabel=f"gain in {metric_title(metric)}, %")
    return figure


def against_beta(table: pd.DataFrame, metric: str, looks: Looks) -> Figure:
    tasks, handles = dict(list(table.groupby("task", sort=False))), {}
    figure, panels = _panels(list(tasks))
    for panel, found in zip(panels, tasks.values()):
        for name, rows in found.sort_values("beta", kind="stable").groupby("name", sort=False):
            look, values, spread = looks[str(name)], rows[metric], rows[f"{metric} sd"].fillna(0)
            (handles[str(name)],) = panel.plot(rows["beta"], values, **look, markersize=4, linewidth=1.2)
            panel.vlines(rows["beta"], values - spread, values + spread, color=look["color"])
        panel.set(xticks=found["beta"].unique(), xlabel="beta", ylabel=metric_title(metric))
    return _with_legend(figure, handles)


def against_time(table: pd.DataFrame, metric: str, looks: Looks) -> Figure:
    splits, handles = dict(list(table.groupby("split", sort=False))), {}
    figure, panels = _panels(list(splits))
    for panel, found in zip(panels, splits.values()):
        for row in found.to_dict("records"):
            look: dict[str, Any] = looks[row["name"]] | {"linestyle": "", "alpha": 0.85}
            (handles[row["name"]],) = panel.plot(row["seconds"], row[metric], **look)
        panel.set(xscale="log", xlabel="training seconds", ylabel=metric_title(metric))
        panel.xaxis.set_major_formatter("{x:g}")
        is_narrow = found["seconds"].max() < 10 * found["seconds"].min()
        panel.xaxis.set_minor_formatter("{x:g}" if is_narrow else NullFormatter())
    return _with_legend(figure, handles)


def learning_curves(curves: pd.DataFrame, looks: Looks) -> Figure:
    """A panel for each stage and kind of loss, since the losses of different panels are not comparable."""
    stages = dict(list(curves.groupby("panel", sort=False)))
    figure, panels = _panels(list(stages), 2.1)
    handles = {}
    for panel, found in zip(panels, stages.values()):
        for name, points in found.groupby("name", sort=False):
            look: dict[str, Any] = looks[str(name)] | {"markersize": 3, "linewidth": 1.2}
            (handles[str(name)],) = panel.plot(points["epoch"], points["loss"], **look)
            valid = points.dropna(subset="valid")
            look.update(linestyle="--", fillstyle="none")
            panel.plot(valid["epoch"], valid["valid"], **look)
        panel.set(xlabel="epoch or sweep", ylabel="loss")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return _with_legend(figure, handles)


def vector_maps(maps: Mapping[str, np.ndarray]) -> Figure:
    """Each map is [fitted and bridged, users, 2]."""
    figure, panels = _panels(list(maps), 3.1, across=2 if len(maps) == 4 else 3)
    handles = {}
    for panel, points in zip(panels, maps.values()):
        for name, part, colour, marker in zip(("fitted", "bridged"), points, COLOURS, "ox"):
            handles[name] = panel.scatter(
                part[:, 0], part[:, 1], s=11, color=colour, marker=marker, alpha=0.6, linewidths=0.9
            )
        panel.set_axis_off()
    return _with_legend(figure, handles)


def attention(rows: pd.DataFrame) -> Figure:
    users = dict(list(rows.groupby("user_id", sort=False)))
    longest = max(map(len, users.values()))
    figure, panels = _panels([f"user {_short(str(user))}" for user in users], 0.8 + 0.15 * longest, across=2)
    figure.set_figwidth(9)
    for panel, found in zip(panels, users.values()):
        names = [_short(title or item) for title, item in zip(found["title"], found["item_id"])]
        panel.barh(range(len(found)), found["weight"], color=COLOURS[0])
        panel.set_yticks(range(len(found)), names, fontsize=7.5)
        panel.set(ylim=(longest - 0.4, -0.6), xlabel="weight")
    return figure


def _short(text: str) -> str:
    return one_line(text if len(text) <= TITLE_LENGTH else text[: TITLE_LENGTH - 1] + "…")
