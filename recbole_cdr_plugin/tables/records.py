"""JSON Lines, a JSON array of objects, and the Python literals of Amazon's 2014 metadata."""

import ast
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.columns import select_columns
from recbole_cdr_plugin.tables.reading import Batches, Reading
from recbole_cdr_plugin.tables.values import column_of

LONGEST_ARRAY = 500_000_000
BATCH_RECORDS = 1 << 15


def array_batches(text: str, reading: Reading) -> Batches:
    from pydantic_core import from_json

    reading.unit = "record"
    try:
        return _batches(enumerate(from_json(text), 1), reading)
    except ValueError as error:
        limit = f"{LONGEST_ARRAY:,} characters"
        raise DataError(f"{reading.label} is not a valid JSON array of at most {limit}: {error}.") from None


def line_batches(blocks: Iterator[str], is_python: bool, reading: Reading) -> Batches:
    from pydantic_core import from_json

    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(chain.from_iterable(block.split("\n")[:-1] for block in blocks), 1):
            line = line.removesuffix(",")
            try:
                yield number, ast.literal_eval(line) if is_python else from_json(line, cache_strings="keys")
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
                if line.strip():
                    cause = str(error).replace("line 1 ", "")[:100]
                    reading.bad_row(
                        number, f"expected one whole object on each line, not {shown(line)}: {cause}"
                    )
                else:
                    reading.dropped["blank"] += 1

    return _batches(records(), reading)


def _batches(records: Iterator[tuple[int, Any]], reading: Reading) -> Batches:
    reading.is_json = True
    top = list(islice(records, 1000))
    names = dict.fromkeys(str(key) for _, record in top if type(record) is dict for key in record)
    keys = [reading.names[place] for place in select_columns(list(names), reading)]
    records = chain(top, records)
    while True:
        numbers = []
        cells: list[Any] = []  # only the wanted values outlive their record
        for number, record in islice(records, BATCH_RECORDS):
            numbers.append(number)
            cells.extend(map(record.get if type(record) is dict else {}.get, keys))
        if not numbers:
            return
        yield [column_of(cells[place :: len(keys)]) for place in range(len(keys))], numbers
