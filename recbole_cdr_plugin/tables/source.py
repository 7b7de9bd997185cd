"""What every file format is reduced to, and the account kept while it is read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.options import ReadOptions

BAD_ROWS_SHOWN = 3


@dataclass(frozen=True)
class Batch:
    cells: Sequence[pa.Array]
    numbers: Sequence[int]  # each row's line or row number, as the user's editor shows it


@dataclass(frozen=True)
class Source:
    names: list[str]
    batches: Callable[[Sequence[int]], Iterator[Batch]]  # of the columns at these positions; call once
    is_json: bool = False


@dataclass
class Reading:
    """One pass over one table: what is asked of it, and what there is to tell the user afterwards."""

    label: str
    required: Sequence[str]
    optional: Sequence[str]
    options: ReadOptions
    unit: str = "line"
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, number: int, problem: str) -> DataError:
        return DataError(f"{self.label}, {self.unit} {number}: {problem}")

    def bad_row(self, number: int, problem: str) -> None:
        if self.options.bad_rows != "skip":
            raise self.error(number, f"{problem}. Correct it, or leave out such rows with --bad_rows=skip.")
        self.dropped["bad"] += 1
        if self.dropped["bad"] <= BAD_ROWS_SHOWN:
            self.note(f"Skipped {self.unit} {number}: {problem}.")


def shown(value: object, limit: int = 60) -> str:
    """A user's value, quoted and short enough for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
