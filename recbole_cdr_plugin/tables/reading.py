"""One pass over one table: what is asked of it, and what there is to tell the user afterwards."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.options import ReadOptions

LONGEST_LINE = 4_000_000
Batches = Iterator[tuple[list[Any], Sequence[int]]]  # the selected columns, and each row's line


class Reading:
    def __init__(self, source: Any, required: Sequence[str], optional: Sequence[str], options: ReadOptions):
        self.source, self.required, self.optional, self.options = source, required, optional, options
        self.label = "The DataFrame" if hasattr(source, "iloc") else str(source)
        self.unit, self.is_json = "line", False
        self.select_others: Callable[[], list[int]] = list  # the columns to read beside the fields
        self.names: list[str] = []
        self.positions: dict[str, int] = {}
        self.selected: list[int] = []
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []

    @property
    def unused(self) -> list[int]:
        return [p for p, name in enumerate(self.names) if name.strip() and p not in self.positions.values()]

    def error(self, number: int, problem: str) -> DataError:
        return DataError(f"{self.label}, {self.unit} {number}: {problem}")

    def bad_row(self, number: int, problem: str) -> None:
        if self.options.bad_rows != "skip":
            raise self.error(number, f"{problem}. Correct it, or leave out such rows with --bad_rows=skip.")
        self.dropped["bad"] += 1
        if self.dropped["bad"] <= 3:
            self.notes.append(f"Skipped {self.unit} {number}: {problem}.")
