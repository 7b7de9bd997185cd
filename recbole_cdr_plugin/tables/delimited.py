"""CSV and its relatives. Arrow splits the cells; it trusts any quote, so the quotes are checked first."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from statistics import mode

import numpy as np
import pyarrow as pa
from pyarrow import csv

from recbole_cdr_plugin.core.atomic import FIELD_TYPES
from recbole_cdr_plugin.core.phrases import counted, shown
from recbole_cdr_plugin.tables.columns import TOP_ROWS, filled, find_header, find_layout, select_columns
from recbole_cdr_plugin.tables.reading import Batches, Reading
from recbole_cdr_plugin.tables.values import matches

LONGEST_LINE = 4_000_000
ONE_THREAD = csv.ReadOptions(use_threads=False)
QUOTED, BACKSLASHED = r'"[^"]*(?:""[^"]*)*"', r'"(?:[^"\\]|\\.)*"'
STRAY = 'a stray quote opens a cell. Correct it, or give --quotes=text if " encloses nothing in this file'


class Dialect:
    def __init__(self, separator: str, sample: str, reading: Reading) -> None:
        self.separator = separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
        self.mark = separator if len(separator.encode()) == 1 else "\x1e"  # Arrow splits on one byte
        self.quote = reading.options.quotes != "text" and separator != "::" and '"'
        after = set(re.findall(f"{re.escape(separator)}(.)", re.sub(QUOTED, "_", sample)))
        self.is_spaced = separator == " " or after == {" "}
        self.ends = rf"\n\x{ord(self.mark):02x}"
        self.cell = rf'(?:{QUOTED}|[^"{self.ends}][^{self.ends}]*|)' if self.quote else rf"[^{self.ends}]*"
        self.top = list(islice(self.rows(self.standard(sample)), TOP_ROWS))
        self.parsing = csv.ParseOptions(delimiter=self.mark, quote_char=self.quote, ignore_empty_lines=False)
        rows = (pa.BufferReader(row[0].encode() if row[1] else b"?\n") for row in self.top)
        self.grid = [csv.read_csv(row, ONE_THREAD, self.parsing).column_names for row in rows]
        self.width = mode([len(row) for row in reversed(self.grid) if filled(row)] or [1])

    def rows(self, text: str) -> Iterator[re.Match]:
        """A line that starts no well-quoted row is a match too, without group 1."""
        return re.finditer(rf"({self.cell}(?:{re.escape(self.mark)}{self.cell})*\n)|.*\n", text)

    def standard(self, text: str) -> str:
        """`text` with one byte between cells, and with doubled quotes in place of backslashed ones."""
        text = text.replace(self.separator, self.mark)
        if self.is_spaced:
            text = re.sub(rf"(?<![^{self.ends}]) *({QUOTED})?", r"\1", text)
        if self.quote and "\\" in text and '\\"' in text:
            cell = rf"(?<![^{self.ends}])(?:({QUOTED})|{BACKSLASHED})(?=[{self.ends}])"
            text = re.sub(cell, lambda found: found[1] or re.sub(r'\\(\\)|\\(")', r"\1\2\2", found[0]), text)
        return text

    def split(self, text: str, width: int, positions: list[int]) -> tuple[pa.Table, list[csv.InvalidRow]]:
        """The rows of `width` cells, and the others, which are numbered from 2."""
        data, names, uneven = f"\n{text}".encode(), list(map(str, range(width))), []  # \n shields a U+FEFF
        self.parsing.invalid_row_handler = lambda row: uneven.append(row) or "skip"
        types = dict.fromkeys([names[place] for place in positions], pa.string())
        layout = csv.ReadOptions(use_threads=False, block_size=len(data), skip_rows=1, column_names=names)
        converting = csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False)
        return csv.read_csv(pa.BufferReader(data), layout, self.parsing, converting), uneven


def delimited_batches(start: str, blocks: Iterator[str], reading: Reading) -> Batches:
    dialect = _find_dialect(start[: 1 << 18].removesuffix("\n") + "\n", reading)
    is_movielens = dialect.separator == "::" or re.search(r"\bu(\.data|\w\.base|\w\.test)$", reading.label)
    names, first = find_layout(
        dialect.grid, reading, [*FIELD_TYPES] * bool(is_movielens and dialect.width == 4)
    )
    positions, width = select_columns(names, reading), len(names)
    if not any(filled(row[dialect.width :] + row[width:]) for row in dialect.grid):
        width = dialect.width  # only the header, or only the rows, may end in a separator
    line, rest = 1 + sum(row[0].count("\n") for row in dialect.top[:first]), ""
    for block in chain([start.split("\n", line - 1)[-1]], blocks):
        text, starts, rest = _whole_rows(dialect.standard(rest + block), dialect, line, reading)
        table, uneven = dialect.split(text, width, positions)
        starts = starts or range(line, line + len(table) + len(uneven) + 1)
        for row in uneven:
            if row.text.replace(dialect.mark, "").strip():
                problem = f"{shown(row.text)} has {counted(row.actual_columns, 'cell')}, not {width}"
                reading.bad_row(starts[row.number - 2], problem)
            else:
                reading.dropped["blank"] += 1
        numbers = np.delete(starts, [row.number - 2 for row in uneven]) if uneven else starts
        yield [column.combine_chunks() for column in table.columns], numbers
        line = starts[-1]
        if len(rest) > LONGEST_LINE:
            break
    if rest:
        raise reading.error(line, f"{STRAY}.")


def _find_dialect(sample: str, reading: Reading) -> Dialect:
    """The separator that makes the first row a header or, failing that, splits most regularly."""
    separators = [",", *(separator for separator in ("\t", ";", "|", "::") if separator in sample)]
    separators += [" "] if len(reading.required) > 1 or "_id " in sample[:50] else []
    ranked = {}
    for separator in [reading.options.separator] if reading.options.separator else separators:
        dialect = Dialect(separator, sample, reading)
        if find_header(dialect.grid, reading) == 0:
            return dialect
        splits = sum(len(row) - 1 for row in dialect.grid if len(row) == dialect.width)
        # Spaces and commas stand inside cells too, so a space is the last resort and a comma loses a tie.
        ranked[dialect] = splits > 0 and separator != " ", splits, splits > 0 and separator != ","
    return max(ranked, key=ranked.__getitem__)


def _whole_rows(text: str, dialect: Dialect, line: int, reading: Reading) -> tuple[str, list[int], str]:
    """The well-quoted rows; their lines and the next, unless each row is one line; and the rest."""
    one_line_cells = rf'^(?:(?:"(?:[^"\n]|"")*"|[^"{dialect.ends}][^{dialect.ends}]*|)[{dialect.ends}])*$'
    if not dialect.quote or '"' not in text or matches(pa.array([text]), one_line_cells).true_count:
        return text, [], ""
    starts, end = [line], 0
    for row in takewhile(lambda row: row[1], dialect.rows(text)):
        lines = row[0][:-1].split("\n")
        if len(lines) > 1 and not reading.options.quotes:  # two stray quotes make one cell of whole rows
            mark = re.escape(dialect.mark) + ("" if dialect.is_spaced else "(?! )")
            if all(len(re.findall(mark, part)) >= len(reading.names) - 1 for part in (lines[0], lines[-1])):
                raise reading.error(starts[-1], f"{STRAY}, or --quotes=csv if the cell does span rows.")
        starts.append(starts[-1] + len(lines))
        end = row.end()
    return text[:end], starts, text[end:]
