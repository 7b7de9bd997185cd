"""Where the table starts in a grid of cells, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.columns import WORDS, candidates, listed, locate_fields, plain
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.source import Reading, counted, shown

ROWS_SEARCHED = 50
Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_row: int  # of data
    has_header: bool


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Grid) -> int:
    """Counted from the bottom, so that a title does not win a tie."""
    return mode([len(row) for row in reversed(rows) if filled(row)] or [0])


def find_header(rows: Grid, reading: Reading) -> int | None:
    """The row that names every required field and, of such rows, the most fields."""
    headers = []
    for index, row in enumerate(rows):
        if all(candidates(row, field, reading) for field in reading.required):
            # Far down a bare list of ids, "user" or "id" is more likely an id than a header.
            is_doubtful = filled(row) == 1 and not any(re.search(".id$", plain(cell)) for cell in row)
            if not (is_doubtful and any(map(filled, rows[:index]))):
                headers.append(index)
    return max(headers, key=lambda index: _fields_named(rows[index], reading), default=None)


def find_layout(rows: Grid, reading: Reading, customary: Sequence[str] = ()) -> Layout:
    """`customary` is the column order that the file's format implies when there is no header."""
    if not any(map(filled, rows)):
        raise DataError(f"{reading.label} is empty.")
    header = find_header(rows, reading)
    if header is None:
        layout = _headerless_layout(rows, reading, split_list(reading.options.columns) or list(customary))
    else:
        layout = Layout(list(rows[header]), header + 1, True)
        _check_columns_agree(layout.names, reading)
    if titles := sum(bool(filled(row)) for row in rows[: layout.first_row - layout.has_header]):
        reading.note(f"Passed over {counted(titles, reading.unit)} above the table.")
    return layout


def _fields_named(row: Sequence[str], reading: Reading) -> int:
    return sum(bool(candidates(row, field, reading)) for field in WORDS)


def _check_columns_agree(names: list[str], reading: Reading) -> None:
    given = split_list(reading.options.columns)
    for field in (*reading.required, *reading.optional):
        by_option, by_header = candidates(given, field, reading), candidates(names, field, reading)
        if by_option and by_option != by_header:
            raise DataError(
                f"{reading.label} has a header ({listed(names)}) that --columns contradicts. "
                f"Leave --columns out, and use --{WORDS[field]}_column=NAME if need be."
            )


def _headerless_layout(rows: Grid, reading: Reading, names: list[str]) -> Layout:
    width = usual_width(rows)
    is_list = width == 1
    first = next((index for index, row in enumerate(rows) if filled(row) > (0 if is_list else 1)), 0)
    if not names and is_list and len(reading.required) == 1 and not _fields_named(rows[first], reading):
        names = list(reading.required)
        reading.note(f"There is no header, so {shown(rows[first][0])} is taken as the first id.")
    if not names:
        raise _unnamed_columns(rows[first:], reading)
    if len(names) > width:
        raise DataError(
            f"--columns names {len(names)} columns, but {reading.label} has {width}. "
            "Correct --columns=a,b,c or give --separator=CHARACTER."
        )
    names = ["" if name == "-" else name for name in names]
    return Layout(names + [""] * (width - len(names)), first, False)


def _unnamed_columns(rows: Grid, reading: Reading) -> DataError:
    likeliest = max(rows, key=lambda row: _fields_named(row, reading))
    if _fields_named(likeliest, reading):
        locate_fields(likeliest, reading)  # raises, naming the column that the header lacks
    row = rows[0]
    start = f"{reading.label} starts with {listed(row, 6)}"
    if len(row) == 1:
        return DataError(f"{start}, a single column. If there are more, give --separator=CHARACTER.")
    by_name = " ".join(f"--{WORDS[field]}_column=NAME" for field in reading.required)
    rest = [RATING, TIME][: len(row) - 2]
    orders = " or ".join(f"--columns={','.join([*ids, *rest])}" for ids in ((USER, ITEM), (ITEM, USER)))
    if len(reading.required) == 1:
        order = ",".join([*reading.required, *"-" * (len(row) - 1)])
        orders = f"--columns={order} for the first cell, or --separator=tab if each whole line is one id"
    if not any(re.fullmatch(r"[\d\s.,]+", cell) for cell in row):
        return DataError(f"{start}, no known header. Give {by_name} or, if that is data, {orders}.")
    amazon = (
        " Amazon's 2014 ratings are user first, its 2018 ratings item first."
        if len(rest) == len(reading.required) == 2
        else ""
    )
    return DataError(f"{start} and has no header, so its order is unknown. Give {orders}.{amazon}")
