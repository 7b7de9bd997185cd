"""One pass over one table: what is asked of it, and what there is to tell the user afterwards."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.options import ReadOptions

LONGEST_LINE = 4_000_000
BAD_ROWS_NOTED = 3
Batches = Iterator[tuple[list[Any], Sequence[int]]]  # the selected columns, and each row's line
ReadColumns = Callable[[list[int]], Batches]  # takes the columns' positions


class Reading:
    def __init__(self, source: Any, required: Sequence[str], optional: Sequence[str], options: ReadOptions):
        self.source, self.required, self.optional, self.options = source, required, optional, options
        self.label = "The DataFrame" if hasattr(source, "iloc") else str(source)
        self.unit = "row"
        self.is_json = self.has_half_characters = False
        self.names: list[str] = []
        self.positions: dict[str, int] = {}
        self.floats: list[int] = []  # the positions that an atomic header declares as such
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []

    @property
    def unused(self) -> list[int]:
        used = self.positions.values()
        return [place for place, name in enumerate(self.names) if name.strip() and place not in used]

    def error(self, number: int, problem: str) -> DataError:
        return DataError(f"{self.label}, {self.unit} {number}: {problem}")

    def bad_row(self, number: int, problem: str) -> None:
        if self.options.bad_rows != "skip":
            raise self.error(number, f"{problem}. Correct it, or leave out such rows with --bad_rows=skip.")
        self.dropped["bad"] += 1
        if self.dropped["bad"] <= BAD_ROWS_NOTED:
            self.notes.append(f"Skipped {self.unit} {number}: {problem}.")
