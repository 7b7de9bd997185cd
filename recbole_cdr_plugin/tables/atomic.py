"""RecBole's atomic files, through the reader of users' files."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.formats import open_batches
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.times import in_seconds
from recbole_cdr_plugin.tables.values import as_numbers, is_blank, matches


def read_header(path: Path, separator: str = "\t", encoding: str = "utf-8") -> dict[str, str]:
    """Field name to RecBole type, in file order. Raises DataError if `path` is no atomic file."""
    reading = _reading(path, separator, encoding)
    with open_batches(reading) as batches:
        next(batches, None)
    cells = [re.fullmatch(r"(.+):((?:token|float)(?:_seq)?)", name) for name in reading.names]
    header = {cell[1]: cell[2] for cell in cells if cell}
    if len(header) < len(cells):
        raise DataError(
            f"{path} has no `name:type` header, so it is no atomic file. Run `cdr convert` on it."
        )
    return header


def read_atomic(
    path: Path,
    fields: Collection[str] | None = None,
    separator: str = "\t",
    encoding: str = "utf-8",
    time_field: str = "timestamp",
) -> pa.Table:
    """Those of `fields` that the file has: tokens as text, floats as float64 or null, times in seconds.

    Raises DataError, with the line and the cause, unless every row can be read.
    """
    header, reading = read_header(path, separator, encoding), _reading(path, separator, encoding)
    wanted = [name for name in header if fields is None or name in fields]
    names = list(dict.fromkeys([*list(header)[:1], *wanted]))  # the first column tells a blank line
    reading.select_others = lambda: [list(header).index(name) for name in names]
    parts = []
    try:
        with open_batches(reading) as batches:
            for batch, numbers in batches:
                columns = dict(zip(names, batch))
                for name in (name for name in wanted if header[name] == "float"):
                    floats = _floats(name, columns[name], numbers, reading)
                    columns[name] = in_seconds(floats) if name == time_field else floats
                parts.append(pa.table(columns))
                if pc.min(pc.binary_length(batch[0])).as_py() == 0:
                    parts[-1] = parts[-1].filter(pc.invert(is_blank(pc.binary_join_element_wise(*batch, ""))))
    except DataError as error:
        raise DataError(f"{error} Options are for `cdr convert`, which can write the file anew.") from None
    return pa.concat_tables(parts).select(wanted)


def _reading(path: Path, separator: str, encoding: str) -> Reading:
    options = ReadOptions(separator=separator, encoding=None if encoding == "utf-8" else encoding)
    return Reading(path, (), (), options)


def _floats(name: str, cells: pa.Array, numbers: Sequence[int], reading: Reading) -> pa.Array:
    floats = as_numbers(cells, "point")
    if floats.null_count:
        is_bad = pc.and_not(floats.is_null(), matches(cells, r"(?i)^\s*(-?nan|-?inf|na|n/a|null)?\s*$"))
        if (index := pc.index(is_bad, True).as_py()) >= 0:
            raise reading.error(numbers[index], f"the {name} {shown(cells[index])} is no number.")
    return floats
