"""CSV and its relatives. Arrow parses regular blocks; Python's csv module takes the untidy ones."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.tables.header import (
    ROWS_SEARCHED,
    Grid,
    filled,
    find_header,
    find_layout,
    usual_width,
)
from recbole_cdr_plugin.tables.source import Batch, Reading, Source, counted, shown
from recbole_cdr_plugin.tables.text import blocks

SEPARATORS = (",", "\t", ";", "|", "::")
STAND_IN = "\x1f"  # both parsers split on one character only
SAMPLE_CHARACTERS = 1 << 18
LONGEST_CELL = 1 << 24


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    spaced: bool = False  # a space follows each separator

    @property
    def character(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else STAND_IN

    def unify(self, text: str) -> str:
        return text.replace(self.separator, self.character)

    def reader(self, lines: Iterable[str], strict: bool) -> Any:
        return csv.reader(
            map(self.unify, lines),
            delimiter=self.character,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced or self.separator == " ",
            strict=strict,
        )


def delimited_source(start: str, text: TextIO, reading: Reading) -> Source:
    """`start` is the first block of `text`, already read."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))  # the default refuses a long review
    sample = start[:SAMPLE_CHARACTERS]
    dialect = _find_dialect(sample, reading)
    rows, line_ends = _first_rows(sample, dialect)
    is_movielens = max(map(filled, rows), default=0) == 4 and (
        dialect.separator == "::"
        or re.fullmatch(r"u\.data|u\w\.(base|test)", Path(reading.label).name.lower())
    )
    layout = find_layout(rows, reading, (USER, ITEM, RATING, TIME) if is_movielens else ())
    lines_above = line_ends[layout.first_row - 1] if layout.first_row else 0
    body = start.split("\n", lines_above)[-1]
    return Source(layout.names, partial(_batches, body, text, lines_above, dialect, layout.names, reading))


def _first_rows(sample: str, dialect: Dialect) -> tuple[list[list[str]], list[int]]:
    reader, rows, line_ends = dialect.reader(io.StringIO(sample), strict=False), [], []
    with suppress(csv.Error):  # reported with its line once the rows are read in earnest
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            line_ends.append(reader.line_num)
    return rows, line_ends


def _find_dialect(sample: str, reading: Reading) -> Dialect:
    """The first separator that reveals a header or, failing that, the one that splits most regularly."""
    separators = [reading.options.delimiter] if reading.options.delimiter else list(SEPARATORS)
    if len(reading.required) > 1 and not reading.options.delimiter:
        separators.append(" ")
    grids: dict[Dialect, Grid] = {}
    for separator in separators:
        dialect = Dialect(separator, quoted=reading.options.quotes != "text" and separator != "::")
        rows = grids[dialect] = _first_rows(sample, dialect)[0]
        if (header := find_header(rows, reading)) is not None:
            return _with_spacing(dialect, [rows[header]])
    dialect = max(grids, key=lambda dialect: _evidence(dialect, grids[dialect]))
    return _with_spacing(dialect, grids[dialect])


def _evidence(dialect: Dialect, rows: Grid) -> tuple[bool, int, bool]:
    """Spaces and commas stand inside cells too, so a space is the last resort and a comma loses a tie."""
    width = usual_width(rows)
    regular_splits = sum(width - 1 for row in rows if len(row) == width)
    return width > 1 and dialect.separator != " ", regular_splits, width > 1 and dialect.separator != ","


def _with_spacing(dialect: Dialect, rows: Grid) -> Dialect:
    later_cells = [cell for row in rows for cell in row[1:] if cell]
    return replace(dialect, spaced=bool(later_cells) and all(cell[0] == " " for cell in later_cells))


def _batches(
    body: str,
    text: TextIO,
    line: int,
    dialect: Dialect,
    names: list[str],
    reading: Reading,
    positions: Sequence[int],
) -> Iterator[Batch]:
    for block in blocks(body, text):
        cells = _parse_regular(block, dialect, len(names), positions)
        if cells is not None:
            yield Batch(cells, range(line + 1, line + 1 + len(cells[0])))
            line += len(cells[0])
            continue
        rows, numbers, line = _parse_untidy(block, text, line, dialect, names, reading)
        yield Batch([pa.array([row[place] for row in rows], pa.string()) for place in positions], numbers)


def _parse_regular(
    block: str, dialect: Dialect, width: int, positions: Sequence[int]
) -> list[pa.Array] | None:
    """None unless each line is one row of `width` cells, which Arrow reads just as the csv module would."""
    block = dialect.unify(block)
    if dialect.spaced or dialect.separator == " " or block.startswith("\ufeff"):
        return None
    if dialect.quoted and '"' in block and not _quotes_close_on_their_lines(block, dialect.character):
        return None
    wanted = [str(position) for position in positions]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block.encode()),
            arrow_csv.ReadOptions(column_names=[str(position) for position in range(width)]),
            arrow_csv.ParseOptions(
                delimiter=dialect.character, quote_char=dialect.quoted and '"', ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _quotes_close_on_their_lines(block: str, character: str) -> bool:
    """Arrow would let a stray quote swallow the rows below it without a word."""
    ends = rf"\n\x{ord(character):02x}"
    pattern = rf'^(?:(?:"(?:[^"\n]|"")*"|[^"{ends}][^{ends}]*|)[{ends}])*$'
    return pc.match_substring_regex(pa.array([block]), pattern)[0].as_py()


def _parse_untidy(
    block: str, text: TextIO, lines_above: int, dialect: Dialect, names: list[str], reading: Reading
) -> tuple[list[list[str]], list[int], int]:
    """The rows, their lines and the last line read, which is past the block if a quoted cell runs on."""
    reader = dialect.reader(chain(io.StringIO(block), text), strict=True)
    width, block_lines = len(names), block.count("\n")
    named = max(place + 1 for place, name in enumerate(names) if name.strip())
    rows, numbers = [], []
    while reader.line_num < block_lines:
        number = lines_above + reader.line_num + 1
        try:
            row = next(reader)
        except csv.Error as error:
            cure = 'Correct it, or give --quotes=text if " is an ordinary character in this file.'
            raise reading.error(number, f"a quoted cell does not end properly ({error}). {cure}") from None
        if len(row) != width:
            if filled(row) and (len(row) < named or filled(row[width:])):
                content = shown(dialect.separator.join(row))
                reading.bad_row(number, f"{content} has {counted(len(row), 'cell')}, not {width}")
                continue
            row += [""] * (width - len(row))
        rows.append(row)
        numbers.append(number)
    return rows, numbers, lines_above + reader.line_num
