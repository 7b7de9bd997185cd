"""RecBole's atomic files, through the reader of users' files."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.formats import open_table
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.times import in_seconds
from recbole_cdr_plugin.tables.values import are_blank, as_numbers, matches

NAME_AND_TYPE = re.compile(r"(.+):(token|token_seq|float|float_seq)")
MISSING_NUMBER = r"(?i)^\s*(-?nan|-?inf|na|n/a|null)?\s*$"


def read_header(path: Path, separator: str = "\t", encoding: str = "utf-8") -> dict[str, str]:
    """Field name to RecBole type, in file order. The arguments and errors are `read_atomic`'s."""
    reading = _reading(path, separator, encoding)
    with open_table(reading):
        cells = [NAME_AND_TYPE.fullmatch(name) for name in reading.names]
    header = {cell[1]: cell[2] for cell in cells if cell}
    if len(header) < len(cells):
        cure = "Run `cdr convert` on it."
        raise DataError(f"{path} has no `name:type` header, so it is no atomic file. {cure}")
    return header


def read_atomic(
    path: Path,
    fields: Collection[str] | None = None,
    separator: str = "\t",
    encoding: str = "utf-8",
    time_field: str = "timestamp",
) -> pa.Table:
    """Those of `fields` (by default all) that the file at `path` has, given its `separator` and `encoding`.

    Tokens are text, floats are float64 or null, and `time_field` is in seconds. Raises DataError, with
    the line and the cause, unless it is an atomic file of which every row can be read.
    """
    header, reading = read_header(path, separator, encoding), _reading(path, separator, encoding)
    names = list(header)
    types = {name: pa.float64() if header[name] == "float" else pa.string() for name in names}
    schema = pa.schema({name: types[name] for name in names if fields is None or name in fields})
    positions = sorted({0, *map(names.index, schema.names)})  # the first column tells a blank line
    reading.floats = [place for place in positions[1:] if header[names[place]] == "float"]
    parts = []
    try:
        with open_table(reading) as read_columns:
            for batch, numbers in read_columns(positions):
                columns = {names[place]: cells for place, cells in zip(positions, batch)}
                for name in schema.names:
                    if header[name] == "float":
                        floats = _floats(name, columns[name], numbers, reading)
                        columns[name] = in_seconds(floats) if name == time_field else floats
                part = pa.table(columns).select(schema.names)
                may_be_blank = pc.min(pc.binary_length(batch[0])).as_py() == 0
                parts.append(part.filter(pc.invert(are_blank(batch))) if may_be_blank else part)
    except DataError as error:
        raise DataError(f"{error} Options are for `cdr convert`, which can write the file anew.") from None
    return pa.concat_tables(parts or [schema.empty_table()])


def _reading(path: Path, separator: str, encoding: str) -> Reading:
    options = ReadOptions(separator=separator, encoding=None if encoding == "utf-8" else encoding)
    return Reading(path, (), (), options)


def _floats(name: str, cells: pa.Array, numbers: Sequence[int], reading: Reading) -> pa.Array:
    floats = as_numbers(cells, "point")
    if floats.null_count and cells.type == pa.string():
        is_bad = pc.and_not(floats.is_null(), matches(cells, MISSING_NUMBER))
        if is_bad.true_count:
            index = pc.index(is_bad, True).as_py()
            raise reading.error(numbers[index], f"the {name} {shown(cells[index])} is no number.")
    return floats
