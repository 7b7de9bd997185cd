"""One pass over one table: what is asked of it, and what there is to tell the user afterwards."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from typing import Any

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.options import ReadOptions

BLOCK_CHARACTERS = 4_000_000
Batches = Generator[tuple[list[Any], Sequence[int]], None, None]  # the selected columns, and each row's line


class Reading:
    def __init__(self, source: Any, required: Sequence[str], optional: Sequence[str], options: ReadOptions):
        self.source, self.required, self.optional, self.options = source, required, optional, options
        self.label = "The DataFrame" if hasattr(source, "iloc") else str(source)
        self.unit, self.is_json, self.block_characters = "line", False, BLOCK_CHARACTERS
        self.select_others: Callable[[list[str]], list[int]] = lambda names: []  # beside the fields' columns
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
