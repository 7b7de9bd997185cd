"""A benchmark's folder, read back as data frames and tables."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from recbole_cdr_plugin.benchmark import markup, summary, tables
from recbole_cdr_plugin.benchmark.records import Manifest, load_record
from recbole_cdr_plugin.core.files import write_text

TABLE_FILES = ("table.csv", "cells.csv", "breakdown.csv", "table.md", "table.tex")
NOT_RUN = "Not run yet."


class Results:
    """`table` has a row for each method, and `cells` for each seed of it. `failures` maps cells to causes."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.manifest = manifest = Manifest.load(self.folder)
        loaded = {label: load_record(self.folder, key) for label, key in manifest.keys.items()}
        self.records = {label: record for label, record in loaded.items() if record}
        self.failures = {
            label: manifest.failures.get(key, NOT_RUN)
            for label, key in manifest.keys.items()
            if label not in self.records
        }
        self.splits = summary.methods_by_split(self.records)
        # The column of `table` that the methods are compared on.
        self.metric = f"warm {manifest.metric}" if manifest.is_warm else manifest.metric

    @cached_property
    def cells(self) -> pd.DataFrame:
        return pd.DataFrame(summary.cell_rows(self.records))

    @cached_property
    def table(self) -> pd.DataFrame:
        metric = self.manifest.metric
        return pd.DataFrame(row for methods in self.splits for row in summary.method_rows(methods, metric))

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The compared metric by the length of the source history and by item popularity."""
        metric = self.manifest.metric
        return pd.DataFrame(row for methods in self.splits for row in summary.breakdown_rows(methods, metric))

    @cached_property
    def sections(self) -> list[tables.Section]:
        failed = tables.failure_sections(self.failures)
        if not self.records:
            return failed
        figures = list(
            dict.fromkeys(n for record in self.records.values() for n in summary.figures_of(record))
        )
        figures = tables.shown_figures(figures, self.metric, self.manifest.table_metrics)
        published = tables.published_sections(self.table, self.manifest.published)
        return failed + published + tables.result_sections(self.table, self.breakdown, figures, self.metric)

    def write_tables(self) -> None:
        texts = [markup.spreadsheet_csv(frame) for frame in (self.table, self.cells, self.breakdown)]
        texts += [markup.markdown(self.sections), markup.latex(self.sections)]
        for name, text in zip(TABLE_FILES, texts):
            write_text(self.folder / name, text)

    def __str__(self) -> str:
        """The details come first, so that what matters most ends up nearest to the prompt."""
        return f"{markup.terminal(self.sections[::-1])}\nSaved in {self.folder}"
