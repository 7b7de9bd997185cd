"""A user's file or DataFrame as a table with canonical columns."""

import logging
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from recbole_cdr_plugin.core.atomic import FIELD_TYPES, ITEM, USER
from recbole_cdr_plugin.tables.fields import FieldReader, note_spaces
from recbole_cdr_plugin.tables.formats import TableLike, is_path, label_of, open_source
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.source import Reading, counted
from recbole_cdr_plugin.tables.times import LARGEST_SECONDS

NO_OPTIONS = ReadOptions()
SMALL_FRAME_ROWS = 2000
TYPES = {field: pa.string() if kind == "token" else pa.float64() for field, kind in FIELD_TYPES.items()}

logger = logging.getLogger("recbole_cdr_plugin")


def read_table(
    source: TableLike,
    required: Sequence[str],
    optional: Sequence[str] = (),
    options: ReadOptions = NO_OPTIONS,
) -> pa.Table:
    """The required fields and the optional ones that are there, with every row in the source's order.

    Ids are strings, ratings are float64, and times are float64 Unix seconds. No value is null.
    """
    if options == NO_OPTIONS and (table := _read_tidy_frame(source, required, optional)) is not None:
        return table
    reading = Reading(label_of(source), required, optional, options)
    with open_source(source, reading) as opened:
        reader = FieldReader(opened, reading)
        empty = pa.schema({field: TYPES[field] for field in reader.positions}).empty_table()
        table = pa.concat_tables(list(reader.tables()) or [empty]).combine_chunks()
    for field in (USER, ITEM):
        if field in reader.positions:
            note_spaces(field, table[field], reading)
    if reading.dropped["bad"]:
        reading.note(f"Skipped {counted(reading.dropped['bad'], 'bad row')} in all.")
    for note in reading.notes:
        logger.warning("%s: %s", reading.label, note)
    return table


def read_ids(source: Any, field: str, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """From a file or a DataFrame, or from the ids themselves as a list, array or Series."""
    if not (is_path(source) or hasattr(source, "columns")):
        source = list(source)
        if all(type(value) is str for value in source):
            return source
        import pandas as pd

        source = pd.DataFrame({field: source})
    return read_table(source, [field], options=options)[field].to_pylist()


def _read_tidy_frame(frame: Any, required: Sequence[str], optional: Sequence[str]) -> pa.Table | None:
    """A request's few rows, without the set-up that pays off on millions. None if anything needs care."""
    if type(frame).__name__ != "DataFrame" or not hasattr(frame, "iloc") or len(frame) > SMALL_FRAME_ROWS:
        return None
    names = frame.columns.tolist()
    fields = [*required, *(field for field in optional if field in names)]
    may_hide_a_field = len(fields) < len(required) + len(optional) and not TYPES.keys() >= set(names)
    if may_hide_a_field or any(names.count(field) != 1 for field in fields):
        return None
    cells, columns = frame.to_numpy(object), []  # one call costs less than taking out each column
    for field in fields:
        values = cells[:, names.index(field)].tolist()
        kinds = set(map(type, values))
        if FIELD_TYPES[field] == "float":
            if not (kinds <= {int, float} and all(abs(value) < LARGEST_SECONDS for value in values)):
                return None
        elif kinds == {int}:
            values = list(map(str, values))
        elif kinds != {str} or not all(
            value and value.isprintable() and value == value.strip() for value in values
        ):
            return None
        columns.append(pa.array(values, TYPES[field]))
    return pa.Table.from_arrays(columns, fields)
