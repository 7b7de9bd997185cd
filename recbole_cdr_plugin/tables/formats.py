"""Hands a file or a DataFrame to the reader that its content calls for, whatever its name."""

import ast
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip_threaded, isal_zlib
from pydantic_core import from_json

from recbole_cdr_plugin.core.errors import DataError, unknown
from recbole_cdr_plugin.core.phrases import listed, shown
from recbole_cdr_plugin.tables.columns import TOP_ROWS, find_header, find_layout, select_columns
from recbole_cdr_plugin.tables.delimited import LONGEST_LINE, delimited_batches
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.reading import Batches, Reading
from recbole_cdr_plugin.tables.values import cell_text, column_of

BATCH_ROWS, LONGEST_JSON_ARRAY = 1 << 18, 500_000_000


def read_batches(reading: Reading) -> Batches:
    try:
        if hasattr(reading.source, "iloc"):
            return (yield from _frame_batches(reading.source, reading))
        with Path(reading.source).expanduser().open("rb") as file:
            if file.peek(8).startswith(b"PAR1\x15"):
                return (yield from _parquet_batches(file, reading))
            if file.peek(8).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                return (yield from _workbook_batches(file, reading))
            with (
                igzip_threaded.open(file, block_size=1 << 22)
                if file.peek(2)[:2] == b"\x1f\x8b"
                else file as data
            ):
                yield from _text_batches(data, reading)
    except UnicodeError as error:
        cure = "Name a file's encoding, as in --encoding=cp1252, or unpack it if it is an archive."
        raise DataError(f"{reading.label} is not valid Unicode ({error}). {cure}") from None
    except (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        cause = "it does not exist" if isinstance(error, FileNotFoundError) else cause
        raise DataError(f"{reading.label} cannot be read: {cause}.") from None


def _text_batches(data: Any, reading: Reading) -> Batches:
    text = io.TextIOWrapper(data, reading.options.encoding or json.detect_encoding(data.peek(4)[:4]))
    start = text.read(reading.block_characters).removeprefix("\ufeff")
    blocks = _blocks(start, text, reading)
    if re.match(r'\s*\[\s*\{\s*"', start):
        return _record_batches(_array_records(start + text.read(LONGEST_JSON_ARRAY), reading), reading)
    if quote := re.match(r"""\s*\{\s*(["'])""", start):  # Amazon's 2014 metadata are Python literals
        return _record_batches(
            _line_records(blocks, from_json if quote[1] == '"' else ast.literal_eval, reading), reading
        )
    return delimited_batches(next(blocks, ""), blocks, reading)


def _blocks(block: str, text: io.TextIOWrapper, reading: Reading) -> Iterator[str]:
    while block := block + text.readline(LONGEST_LINE + 1):
        if len(block) - block.rfind("\n", 0, -1) > LONGEST_LINE + 2:
            raise DataError(f"{reading.label} has a line of more than {LONGEST_LINE:,} characters.")
        yield block if block.endswith("\n") else block + "\n"
        block = text.read(reading.block_characters)


def _array_records(text: str, reading: Reading) -> Iterator[dict[int, Any]]:
    reading.unit = "record"
    try:
        yield dict(enumerate(from_json(text), 1))
    except ValueError as error:
        raise DataError(
            f"{reading.label} is no JSON array of up to {LONGEST_JSON_ARRAY:,} characters: {error}."
        ) from None


def _line_records(blocks: Iterator[str], parse: Any, reading: Reading) -> Iterator[dict[int, Any]]:
    number = 0
    for block in blocks:
        records = {}
        for number, line in enumerate(block.split("\n")[:-1], number + 1):  # noqa: B020
            try:
                records[number] = parse(line)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
                if line.strip():
                    reading.bad_row(
                        number, f"JSON Lines has one whole object on each line, not {shown(line)} ({error})"
                    )
                reading.dropped["blank"] += not line.strip()
        yield records


def _record_batches(parts: Iterator[dict[int, Any]], reading: Reading) -> Batches:
    reading.is_json, positions = True, None
    for part in parts:
        records = [record if type(record) is dict else {} for record in part.values()]
        positions = positions or select_columns([*{str(k): 0 for r in records[:1000] for k in r}], reading)
        keys = [reading.names[place] for place in positions]
        yield [column_of([record.get(key) for record in records]) for key in keys], list(part)


def _frame_batches(frame: Any, reading: Reading) -> Batches:
    reading.unit, frame = "row", frame.to_frame() if frame.ndim == 1 else frame
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    if names == [str(place) for place in range(len(names))]:  # as read with header=None
        names = (split_list(reading.options.columns) or names)[: len(names)]
    columns = [frame.iloc[:, place] for place in select_columns(names, reading)]
    columns = [each.dt.start_time if str(each.dtype).startswith("period") else each for each in columns]
    for first in range(0, len(frame), BATCH_ROWS):
        yield [column_of(each.iloc[first : first + BATCH_ROWS]) for each in columns], range(first, len(frame))


def _parquet_batches(file: Any, reading: Reading) -> Batches:
    from pyarrow.parquet import ParquetFile

    reading.unit, content, first = "row", ParquetFile(file), 1
    names = [reading.names[place] for place in select_columns(content.schema_arrow.names, reading)]
    for rows in content.iter_batches(BATCH_ROWS, columns=names):
        yield [rows[name] for name in names], range(first, first + len(rows))
        first += len(rows)


def _workbook_batches(file: Any, reading: Reading) -> Batches:
    from python_calamine import CalamineError, CalamineWorkbook

    reading.unit, wanted = "row", reading.options.sheet
    try:
        book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and str(wanted) not in book.sheet_names:
            raise unknown("--sheet", wanted, book.sheet_names)
        titles = book.sheet_names if wanted is None else [str(wanted)]
        sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in titles}
    except CalamineError as error:
        raise DataError(
            f"{reading.label} is no workbook ({error}). If it is an archive, unpack it."
        ) from None
    tops = {title: [[*map(cell_text, row)] for row in rows[:TOP_ROWS]] for title, rows in sheets.items()}
    used = [title for title in tops if tops[title]] or titles[:1]
    title, *others = [title for title in used if find_header(tops[title], reading) is not None] or used
    if others:
        raise DataError(f"{reading.label} has the sheets {listed([title, *others])}. Give --sheet=NAME.")
    names, first = find_layout(tops[title], reading)
    cells = [[row[place] for row in sheets[title][first:]] for place in select_columns(names, reading)]
    yield (
        [column_of([*map(_sheet_value, column)]) for column in cells],
        range(first + 1, len(sheets[title]) + 1),
    )


def _sheet_value(value: Any) -> Any:
    """A spreadsheet keeps 15 digits of a number, so a longer one must not pass for an id."""
    return (
        f"{value:.15E}"
        if type(value) in (int, float) and abs(value) >= 1e15
        else None
        if value == ""
        else value
    )
