"""JSON Lines, a JSON array of objects, and the Python literals of Amazon's 2014 metadata."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.reading import Batches, ReadColumns, Reading
from recbole_cdr_plugin.tables.values import column_of

LONGEST_ARRAY = 500_000_000
TOP_RECORDS = 1000
# Text that was cut in the middle of an emoji ends in half a surrogate pair.
SURROGATE = re.compile(r"\\(?:(?P<whole>\\|ud[89ab]\w\w\\ud[c-f]\w\w)|ud[89a-f]\w\w)", re.IGNORECASE)
LAST_COMMA = re.compile(r",(?=\s*\}?\s*$)")
Records = tuple[list[Any], Sequence[int]]  # with their lines


def open_array(text: str, reading: Reading) -> ReadColumns:
    reading.unit = "record"
    try:
        records = _parse(text, reading)
    except ValueError as error:
        limit = f"{LONGEST_ARRAY:,} characters"
        raise DataError(f"{reading.label} is not a valid JSON array of at most {limit}: {error}.") from None
    return _open(iter([(records, range(1, len(records) + 1))]), len(records), reading)


def open_lines(blocks: Iterator[str], reading: Reading, is_python: bool) -> ReadColumns:
    return _open(_parse_blocks(blocks, is_python, reading), TOP_RECORDS, reading)


def _parse(text: str, reading: Reading) -> Any:
    from pydantic_core import from_json

    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        mended = SURROGATE.sub(lambda escape: escape[0] if escape["whole"] else "\ufffd", text)
        if mended == text:
            raise
    reading.has_half_characters = True
    return from_json(mended)


def _parse_blocks(blocks: Iterator[str], is_python: bool, reading: Reading) -> Iterator[Records]:
    numbers = range(1)
    for block in blocks:
        joined = block.replace("\n", ",\n")
        numbers = range(numbers.stop, numbers.stop + len(joined) - len(block))
        records = []
        with suppress(ValueError):  # one call for all lines is much faster, but cannot name a bad one
            records = _parse(f"[{joined}null]", reading)[:-1]
        if len(records) == len(numbers):
            yield records, numbers
        else:
            yield _parse_lines(block.split("\n"), numbers, is_python, reading)


def _parse_lines(lines: list[str], numbers: range, is_python: bool, reading: Reading) -> Records:
    records, kept = [], []
    for number, line in zip(numbers, lines):
        if not line.strip():
            reading.dropped["blank"] += 1
            continue
        if line.rstrip("} \t").endswith(","):  # as in an array, or after the last value
            line = LAST_COMMA.sub("", line)
        try:
            records.append(ast.literal_eval(line.strip()) if is_python else _parse(line, reading))
            kept.append(number)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            cause = str(error).replace("line 1 ", "")
            problem = f"expected one whole object on each line, not {shown(line)}: {cause:.100}"
            reading.bad_row(number, problem)
    return records, kept


def _open(parts: Iterator[Records], n_naming: int, reading: Reading) -> ReadColumns:
    """The keys of the first `n_naming` records are the columns."""
    top: list[Records] = []
    while sum(len(numbers) for _, numbers in top) < n_naming and (part := next(parts, None)):
        top.append(part)
    naming = islice(chain.from_iterable(records for records, _ in top), n_naming)
    keys = dict.fromkeys(key for record in naming if type(record) is dict for key in record)
    reading.names, reading.is_json = list(map(str, keys)), True

    def batches(positions: list[int]) -> Batches:
        wanted = [reading.names[place] for place in positions]
        for records, numbers in chain(top, parts):
            if set(map(type, records)) != {dict}:
                records = [record if type(record) is dict else {} for record in records]
            columns = (list(map(dict.get, records, repeat(key))) for key in wanted)
            yield [column_of(cells, is_json=True) for cells in columns], numbers

    return batches
