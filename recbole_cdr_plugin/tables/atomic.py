"""RecBole's atomic files, through the reader of users' files."""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.formats import read_batches
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.times import in_seconds
from recbole_cdr_plugin.tables.values import as_numbers, is_blank, matches


def read_header(path: Path, separator: str = "\t", encoding: str = "utf-8") -> dict[str, str]:
    """Field name to RecBole type, in file order. Raises DataError if `path` is no atomic file."""
    reading = _reading(path, separator, encoding, 1)
    reading.select_others = lambda names: [0]
    next(read_batches(reading))
    cells = [re.fullmatch(r"(.+):((?:token|float)(?:_seq)?)", name) for name in reading.names]
    if not all(cells):
        raise DataError(
            f"{path} has no `name:type` header, so it is no atomic file. Run `cdr convert` on it."
        )
    return {cell[1]: cell[2] for cell in cells if cell}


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
    header = read_header(path, separator, encoding)
    # Few, large blocks: each call into Arrow waits for the interpreter while another thread imports torch.
    reading = _reading(path, separator, encoding, 1 << 26)
    places = {
        name: place for place, name in enumerate(header) if fields is None or name in fields or not place
    }
    reading.select_others = lambda names: list(places.values())
    parts = []
    for batch, numbers in read_batches(reading):
        columns = dict(zip(places, batch))
        for name in (name for name in places if header[name] == "float"):
            floats = as_numbers(columns[name], "point")
            if floats.null_count:
                is_bad = pc.and_not(floats.is_null(), matches(columns[name], r"(?i)^\s*(-?nan|-?inf)?\s*$"))
                if (index := pc.index(is_bad, True).as_py()) >= 0:
                    raise reading.error(
                        numbers[index], f"the {name} {shown(columns[name][index])} is no number."
                    )
            columns[name] = in_seconds(floats) if name == time_field else floats
        table = pa.table(columns)
        if pc.equal(batch[0], "").true_count:
            table = table.filter(pc.invert(is_blank(pc.binary_join_element_wise(*batch, ""))))
        parts.append(table)
    return pa.concat_tables(parts).select([name for name in places if fields is None or name in fields])


def _reading(path: Path, separator: str, encoding: str, block_characters: int) -> Reading:
    reading = Reading(
        path, (), (), ReadOptions(separator=separator, encoding=None if encoding == "utf-8" else encoding)
    )
    reading.block_characters = block_characters
    return reading
