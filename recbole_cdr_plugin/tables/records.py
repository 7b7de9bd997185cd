"""JSON Lines, a JSON array of objects, and the Python literals of Amazon's 2014 metadata."""

import ast
import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa
from pyarrow import json as arrow_json

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.cells import column_of
from recbole_cdr_plugin.tables.source import Batch, Reading, Source, shown
from recbole_cdr_plugin.tables.text import blocks

LINES_START = re.compile(r"""\s*(?:(?://|#|```).*\n\s*)*\{\s*["']""")
ARRAY_START = re.compile(r'\s*\[\s*\{\s*"')
RECORDS_SAMPLED = 1000
# Amazon's metadata can go thousands of records without one of these.
SPARSE_AMAZON_KEYS = ("title", "brand", "price")
Record = dict[str, Any]


def array_source(content: str, reading: Reading) -> Source:
    try:
        records = json.loads(content)
    except json.JSONDecodeError as error:
        raise reading.error(error.lineno, f"this is not valid JSON ({error.msg}).") from None
    reading.unit = "record"
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise reading.error(number, f"{shown(record)} is no JSON object.")
    names = _keys(records)

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        yield _batch(records, [names[place] for place in positions], range(1, len(records) + 1))

    return Source(names, batches, is_json=True)


def lines_source(start: str, text: TextIO, reading: Reading) -> Source:
    """`start` is the first block of `text`, already read."""
    sample = list(filter(None, map(_parse_line, islice(io.StringIO(start), RECORDS_SAMPLED))))
    if not sample:
        first = shown(start.lstrip().partition("\n")[0])
        raise DataError(f"{reading.label} starts with {first}. JSON Lines has one whole object on each line.")
    names = _keys(sample)
    if "asin" in names and len(reading.required) == 1:
        names += [key for key in SPARSE_AMAZON_KEYS if key not in names]
    return Source(names, partial(_batches, start, text, sample, names, reading), is_json=True)


def _keys(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(str(key) for record in records for key in record))


def _batch(records: list[Record], keys: list[str], numbers: Sequence[int]) -> Batch:
    return Batch([column_of([record.get(key) for record in records]) for key in keys], numbers)


def _parse_line(line: str) -> Record | None:
    for parse in (json.loads, ast.literal_eval):
        try:
            record = parse(line.strip().removesuffix(","))
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
        return record if isinstance(record, dict) else None
    return None


def _batches(
    start: str,
    text: TextIO,
    sample: list[Record],
    names: list[str],
    reading: Reading,
    positions: Sequence[int],
) -> Iterator[Batch]:
    keys = [names[place] for place in positions]
    schema = pa.schema(zip(keys, (cells.type for cells in _batch(sample, keys, ()).cells)))
    line = 1
    for block in blocks(start, text):
        numbers = range(line, line + block.count("\n"))
        yield _parse_regular(block, schema, numbers) or _parse_untidy(block, keys, numbers, reading)
        line = numbers.stop


def _parse_regular(block: str, schema: pa.Schema, numbers: range) -> Batch | None:
    """None unless each line is one object whose values have the types of the first records."""
    options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    try:
        table = arrow_json.read_json(pa.BufferReader(block.encode()), parse_options=options)
        table.validate(full=True)  # an escape can spell half a character
    except pa.ArrowException:
        return None
    if len(table) != len(numbers):
        return None
    return Batch([column.combine_chunks() for column in table.columns], numbers)


def _parse_untidy(block: str, keys: list[str], numbers: range, reading: Reading) -> Batch:
    records, kept = [], []
    for number, line in zip(numbers, block.split("\n")):
        record = _parse_line(line) if line.strip() else {}
        if record is None:
            reading.bad_row(number, f"{shown(line)} is no JSON object")
        elif record and all(record.get(key) is None for key in keys):
            reading.bad_row(number, f"there is no {shown(keys[0])}")
        else:
            records.append(record)
            kept.append(number)
    return _batch(records, keys, kept)
