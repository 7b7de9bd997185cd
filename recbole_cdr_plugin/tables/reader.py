"""A user's file or DataFrame as a table with canonical columns."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import pyarrow as pa

from recbole_cdr_plugin.core.atomic import EVENT, EVENT_TYPES, FIELD_TYPES, ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import WORDS, counted, shown
from recbole_cdr_plugin.tables.columns import chosen_name, locate_fields
from recbole_cdr_plugin.tables.fields import checked_tables, note_spaces
from recbole_cdr_plugin.tables.formats import open_table
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.times import FIRST_SECOND, LAST_YEAR, TOP_NUMBERS
from recbole_cdr_plugin.tables.values import ROUNDED_ID, is_blank, matches

NO_OPTIONS = ReadOptions()
TYPES = {
    field: pa.string() if kind == "token" else pa.float64()
    for field, kind in (FIELD_TYPES | EVENT_TYPES).items()
}
DATE = r"(19|20)\d{6}|(\d+|[A-Z][a-z]{2,8})[-/. ]\w+[-/., ]+\d+([ T,].*)?"
UNIX_TIME = r"([6-9]|1\d)\d{8}(\d{3}){0,3}(\.\d+)?"
LIKELY = {RATING: r"-?(\d\d?|100)([.,]\d+)?", TIME: f"{UNIX_TIME}|{DATE}"}
WORD = r"[^\s\ud800-\udfff]+"
TIDY_ID = re.compile(f"(?!{ROUNDED_ID}){WORD}( {WORD})*")
LAST_TIDY_SECOND = 1.9e9  # later ones can look like yyyymmddhh
MOST_TIDY_ROWS = 2000


def read_table(
    source: Any,
    required: Sequence[str],
    optional: Sequence[str] = (),
    options: ReadOptions = NO_OPTIONS,
    expected: Sequence[str] = (),
) -> pa.Table:
    """The `required` fields of a path or DataFrame, and the `optional` ones that it has, row for row.

    Ids are strings, ratings and Unix seconds are float64, and nothing is null. Raises DataError for a
    bad or ambiguous `source`, or if an unused column may hold an `expected` optional field that has none,
    and SettingsError for `options` that cannot apply.
    """
    if options == NO_OPTIONS and (table := _read_tidy_frame(source, required, optional)) is not None:
        return table
    reading = Reading(source, required, optional, options)
    with open_table(reading) as read_columns:
        locate_fields(reading.names, reading)
        unnamed = [field for field in expected if chosen_name(field, reading) is None]
        absent = [field for field in unnamed if field not in reading.positions]
        parts = list(checked_tables(read_columns, reading.unused if absent else [], reading))
    if parts:
        for field in absent:
            _refuse_unnamed(field, parts[0][:TOP_NUMBERS], reading)
    schema = pa.schema({field: TYPES[field] for field in reading.positions})
    table = pa.concat_tables(parts or [schema.empty_table()]).select(schema.names).combine_chunks()
    for field in sorted({USER, ITEM} & reading.positions.keys()):
        note_spaces(field, table[field], reading)
    if reading.dropped["bad"]:
        reading.notes.append(f"Skipped {counted(reading.dropped['bad'], 'bad row')} in all.")
    for note in dict.fromkeys(reading.notes):
        logging.getLogger("recbole_cdr_plugin").warning("%s: %s", reading.label, note)
    return table


def read_ids(source: Any, field: str, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """The ids in `source`, which is a list, array or Series, or a table with `field`.

    A table is read with `options`, and refused with the errors of `read_table`.
    """
    if not (isinstance(source, str | PathLike) or hasattr(source, "columns")):
        source = source if isinstance(source, list) else list(source)
        with suppress(TypeError):
            "".join(source)  # the fastest test that all are text
            return source
        from pandas import DataFrame

        source = DataFrame({field: source})
    return read_table(source, [field], options=options)[field].to_pylist()


def _refuse_unnamed(field: str, top: pa.Table, reading: Reading) -> None:
    for place in reading.unused:
        cells = top[str(place)].combine_chunks()
        n_likely = matches(cells, rf"^\s*({LIKELY[field]})\s*$").true_count
        if n_likely > is_blank(cells).false_count / 2:
            name, word = shown(reading.names[place]), WORDS[field]
            cure = f"Give --{word}_column={name} to use it, or --{word}_column=none."
            raise DataError(f"{reading.label} has a column {name} that may be the {word}. {cure}")


def _read_tidy_frame(frame: Any, required: Sequence[str], optional: Sequence[str]) -> pa.Table | None:
    """A request's few rows, without the set-up that pays off on millions. None if anything needs care."""
    if type(frame).__name__ != "DataFrame" or not hasattr(frame, "iloc") or len(frame) > MOST_TIDY_ROWS:
        return None
    names, wanted = frame.columns.tolist(), [*required, *optional]
    is_plain = set(wanted) <= set(names) or set(required) <= set(names) <= TYPES.keys()
    if not is_plain or len(set(names)) < len(names):
        return None
    cells = dict(zip(names, frame.to_numpy(object).T.tolist()))
    present = [field for field in wanted if field in cells]
    columns = {}
    for field in present:
        values, kinds = cells[field], set(map(type, cells[field]))
        if field in (USER, ITEM, EVENT):
            values = list(map(str, values))
            is_tidy = kinds <= {str, int} and all(map(TIDY_ID.fullmatch, values))
        else:
            is_tidy = kinds <= {int, float} and all(map(_is_tidy_number, values))
        if not is_tidy or (field == TIME and frame[TIME].dtype == "float32"):
            return None
        columns[field] = pa.array(values, TYPES[field])
    return pa.table(columns)


def _is_tidy_number(value: float) -> bool:
    return abs(value) <= LAST_YEAR or FIRST_SECOND < value < LAST_TIDY_SECOND
