"""JSON Lines, a JSON array of objects, and the Python literals of Amazon's 2014 metadata."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.reading import Batches, ReadColumns, Reading
from recbole_cdr_plugin.tables.values import column_of

LONGEST_ARRAY = 500_000_000
TOP_LINES, TOP_BLOCKS = 1000, 2  # their keys are the columns
# Not JSON, but common in it: Python's NaN, a comma that ends an object, and an emoji cut in half.
LOOSE_TOKEN = re.compile(r'(?P<string>"[^"\\]*(?:\\.[^"\\]*)*"?)|(?P<number>NaN|-?Infinity)|,(?=\s*\})')
SURROGATE = re.compile(r"\\(?:(?P<whole>\\|ud[89ab]\w\w\\ud[c-f]\w\w)|ud[89a-f]\w\w)", re.IGNORECASE)
LINE_ERRORS = ValueError, SyntaxError, TypeError, MemoryError


def open_array(text: str, reading: Reading) -> ReadColumns:
    reading.unit = "record"
    try:
        records = [record if type(record) is dict else {} for record in _parse(text, reading)]
    except ValueError as error:
        limit = f"{LONGEST_ARRAY:,} characters"
        raise DataError(f"{reading.label} is not a valid JSON array of at most {limit}: {error}.") from None
    reading.names = list(dict.fromkeys(chain.from_iterable(records)))

    def batches(positions: list[int]) -> Batches:
        yield _columns(records, [reading.names[place] for place in positions]), range(1, len(records) + 1)

    return batches


def open_lines(blocks: Iterator[str], reading: Reading, is_python: bool) -> ReadColumns:
    start = "".join(islice(blocks, TOP_BLOCKS))
    top = start.split("\n", TOP_LINES)[:-1]
    keys: dict = {}
    for line in top:
        with suppress(*LINE_ERRORS):  # reported when the rows are read
            keys |= _parse_line(line, is_python, reading)
    if not keys:
        _parse_lines(top, range(1, len(top) + 1), is_python, reading)  # raises with the cause
    reading.names = list(map(str, keys))

    def batches(positions: list[int]) -> Batches:
        wanted, numbers = [reading.names[place] for place in positions], range(1)
        for block in chain([start], blocks):
            data = block.encode()
            n_lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))  # quicker than str.count
            numbers = range(numbers.stop, numbers.stop + n_lines)
            if columns := _parse_regular(data, len(numbers), wanted):
                yield columns, numbers
            else:
                records = _parse_lines(block.split("\n"), numbers, is_python, reading)
                yield _columns(records.values(), wanted), list(records)

    return batches


def _parse_regular(data: bytes, n_lines: int, keys: list[str]) -> list[pa.Array]:
    """No columns unless each line is one valid object, as only a look at each line can tell a bad one."""
    import msgspec

    fields = {f"field_{place}": key for place, key in enumerate(keys)}
    with suppress(ValueError, msgspec.DecodeError):
        record = msgspec.defstruct("Record", [(name, Any, None) for name in fields], rename=fields, gc=False)
        records = msgspec.json.Decoder(record).decode_lines(data)  # passes over the other keys' values
        if len(records) == n_lines:
            return [column_of(list(map(attrgetter(name), records)), is_json=True) for name in fields]
    return []


def _parse_lines(lines: list[str], numbers: range, is_python: bool, reading: Reading) -> dict[int, dict]:
    records = {}
    for number, line in zip(numbers, lines):
        if not line.strip():
            reading.dropped["blank"] += 1
            continue
        try:
            records[number] = _parse_line(line, is_python, reading)
        except LINE_ERRORS as error:
            problem = f"expected one whole object on each line, not {shown(line)}: {error!s:.100}"
            reading.bad_row(number, problem)
    return records


def _parse_line(line: str, is_python: bool, reading: Reading) -> dict:
    line = line.strip().removesuffix(",")
    record = ast.literal_eval(line) if is_python else _parse(line, reading)
    return record if type(record) is dict else {}


def _parse(text: str, reading: Reading) -> Any:
    import msgspec

    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    whole = SURROGATE.sub(lambda escape: escape[0] if escape["whole"] else "\ufffd", text)
    reading.has_half_characters |= whole != text
    strict = LOOSE_TOKEN.sub(lambda token: "null" if token["number"] else token["string"] or "", whole)
    try:
        return msgspec.json.decode(strict)
    except msgspec.DecodeError as error:
        raise ValueError(error) from None


def _columns(records: Iterable[dict], keys: list[str]) -> list[pa.Array]:
    return [column_of([record.get(key) for record in records], is_json=True) for key in keys]
