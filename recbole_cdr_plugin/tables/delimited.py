"""CSV and its relatives. Arrow splits the cells; it trusts any quote, so the quotes are checked first."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_cdr_plugin.core.atomic import FIELD_TYPES
from recbole_cdr_plugin.core.phrases import counted, shown
from recbole_cdr_plugin.tables import columns
from recbole_cdr_plugin.tables.reading import LONGEST_LINE, Batches, Reading
from recbole_cdr_plugin.tables.values import matches

QUOTED, BACKSLASHED = r'"[^"]*(?:""[^"]*)*"', r'"(?:[^"\\]|\\.)*"'
MOVIELENS_NAME = r"(?i)(^|[/\\])u(\.data|\w\.base|\w\.test)$"
STRAY = 'a stray quote opens a cell. Correct it, or give --quotes=text if " encloses nothing in this file'


class Dialect:
    def __init__(self, separator: str, sample: str, reading: Reading) -> None:
        self.separator = separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
        self.mark = separator if len(separator.encode()) == 1 else "\x1e"  # Arrow splits on one byte
        self.quote = reading.options.quotes != "text" and separator != "::" and '"'
        after = set(re.findall(f"{re.escape(separator)}(.)", re.sub(QUOTED, "_", sample[:10_000])))
        self.is_spaced = separator == " " or after == {" "}
        self.ends = rf"\n\x{ord(self.mark):02x}"
        self.cell = rf'(?:{QUOTED}|[^"{self.ends}][^{self.ends}]*|)' if self.quote else rf"[^{self.ends}]*"
        self.parsing = csv.ParseOptions(delimiter=self.mark, quote_char=self.quote, ignore_empty_lines=False)
        self.top = list(islice(self.rows(self.standard(sample)), columns.TOP_ROWS))
        self.grid = [self._cells(row) for row in self.top]
        self.width = columns.usual_width(self.grid)

    def _cells(self, row: re.Match) -> list[str]:
        if row[1] and '"' in row[0]:
            return csv.read_csv(pa.BufferReader(row[0].encode()), parse_options=self.parsing).column_names
        return row[0][:-1].split(self.mark)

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

    def split(self, text: str, width: int, positions: list[int]) -> tuple[list, list[csv.InvalidRow]]:
        """The cells of the rows that have `width` of them, and the other rows, numbered from 2."""
        data = f"\n{text}".encode()  # Arrow would drop a U+FEFF at the very start
        names = list(map(str, range(width)))
        types = dict.fromkeys([names[place] for place in positions], pa.string())
        layout = csv.ReadOptions(use_threads=False, block_size=len(data), skip_rows=1, column_names=names)
        converting = csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False)
        uneven: list[csv.InvalidRow] = []

        def set_aside(row: csv.InvalidRow) -> str:
            uneven.append(row)
            return "skip"

        self.parsing.invalid_row_handler = set_aside
        table = csv.read_csv(pa.BufferReader(data), layout, self.parsing, converting)
        cells = [column.combine_chunks() for column in table.columns]
        if self.mark != self.separator and self.quote:
            cells = [pc.replace_substring(column, self.mark, self.separator) for column in cells]
        return cells, uneven


def batches(blocks: Iterator[str], reading: Reading) -> Batches:
    start = next(blocks, "")
    dialect = _find_dialect(start[: 1 << 18].removesuffix("\n") + "\n", reading)
    is_movielens = dialect.separator == "::" or re.search(MOVIELENS_NAME, reading.label)
    order = list(FIELD_TYPES) if is_movielens and dialect.width == 4 else []
    names, first = columns.find_layout(dialect.grid, reading, order)
    if not (positions := columns.select_columns(names, reading)):
        return
    # Only the header, or only the rows, may end in a separator.
    ends = (row[min(dialect.width, len(names)) :] for row in [names, *dialect.grid[first:]])
    width = len(names) if any(map(columns.filled, ends)) else dialect.width
    line, rest = 1 + sum(row[0].count("\n") for row in dialect.top[:first]), ""
    for block in chain([start.split("\n", line - 1)[-1]], blocks):
        text, starts, rest = _whole_rows(dialect.standard(rest + block), dialect, line, reading)
        cells, uneven = dialect.split(text, width, positions)
        lines = starts or range(line, line + len(cells[0]) + len(uneven) + 1)
        for row in uneven:
            if row.text.replace(dialect.mark, "").strip():
                problem = f"{shown(row.text)} has {counted(row.actual_columns, 'cell')}, not {width}"
                reading.bad_row(lines[row.number - 2], problem)
            else:
                reading.dropped["blank"] += 1
        numbers = np.delete(lines, [row.number - 2 for row in uneven]).tolist() if uneven else lines
        yield cells, numbers
        line = lines[-1]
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
        if columns.find_header(dialect.grid, reading) == 0:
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
    mark = re.compile(re.escape(dialect.mark) + ("" if dialect.is_spaced else "(?! )"))  # prose has a space
    starts, end, n_marks = [line], 0, len(reading.names) - 1
    for row in takewhile(lambda row: row[1], dialect.rows(text)):
        lines = row[0].split("\n")
        # Two stray quotes make one cell of whole rows.
        ends_as_row = len(lines) > 2 and len(mark.findall(lines[-2])) >= n_marks
        if ends_as_row and len(mark.findall(lines[0])) >= n_marks and not reading.options.quotes:
            raise reading.error(starts[-1], f"{STRAY}, or --quotes=csv if the cell does span rows.")
        starts.append(starts[-1] + len(lines) - 1)
        end = row.end()
    return text[:end], starts, text[end:]
