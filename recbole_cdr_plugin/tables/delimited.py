"""CSV and its relatives. Arrow splits the cells; it trusts any quote, so the quotes are checked first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_cdr_plugin.core.atomic import FIELD_TYPES
from recbole_cdr_plugin.core.phrases import counted, shown
from recbole_cdr_plugin.tables.header import TOP_ROWS, filled, find_header, find_layout, usual_width
from recbole_cdr_plugin.tables.reading import LONGEST_LINE, Batches, ReadColumns, Reading
from recbole_cdr_plugin.tables.values import matches

SAMPLE_CHARACTERS = 1 << 18
BYTES_PER_THREAD = 1 << 18
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
STAND_IN = "\x1e"  # for a longer separator, as Arrow splits on one byte
QUOTED = r'"[^"]*(?:""[^"]*)*"'
QUOTED_ON_ONE_LINE = r'"(?:[^"\n]|"")*"'
BACKSLASHED = r'"(?:[^"\\]|\\.)*"'
BACKSLASH_OR_QUOTE = re.compile(r'\\(\\)|\\(")')
CODE = re.compile(r"\S*\d\S*")  # a number, or an id with a digit
MOVIELENS_NAME = re.compile(r"(^|[/\\])u(\.data|\w\.base|\w\.test)$", re.IGNORECASE)
STRAY = 'a stray quote opens a cell. Correct it, or give --quotes=text if " encloses nothing in this file'
Types = dict[str, pa.DataType]  # by the column's position


class Dialect:
    """One way to split a file, and the top rows that it gives."""

    def __init__(self, separator: str, sample: str, reading: Reading) -> None:
        self.separator = separator = SEPARATOR_NAMES.get(separator, separator)
        self.mark = separator if len(separator.encode()) == 1 else STAND_IN
        self.quote = reading.options.quotes != "text" and separator != "::" and '"'
        self.is_spaced = separator == " " or _has_space_after(separator, sample)
        self.ends = rf"\n\x{ord(self.mark):02x}"  # of a cell, for patterns
        self.parsing = csv.ParseOptions(delimiter=self.mark, quote_char=self.quote, ignore_empty_lines=False)
        self.top = list(islice(self.rows(self.standard(sample), width=1), TOP_ROWS))
        self.grid = [self._cells(row) for row in self.top]

    def _cells(self, row: re.Match) -> list[str]:
        if row.lastgroup != "open" and '"' in row[0]:
            return csv.read_csv(pa.BufferReader(row[0].encode()), parse_options=self.parsing).column_names
        return row[0][:-1].split(self.mark)

    def cell(self, quoted: str = QUOTED) -> str:
        return f'(?:{quoted}|[^"{self.ends}][^{self.ends}]*|)' if self.quote else f"[^{self.ends}]*"

    def rows(self, text: str, width: int) -> Iterator[re.Match]:
        """Each is `even`, with `width` cells, or `uneven`, or a line on which a quote stays `open`."""
        first, later = self.cell(), f"(?:{re.escape(self.mark)}{self.cell()})"
        even, uneven = f"{first}{later}{{{width - 1}}}", f"{first}{later}*"
        return re.finditer(rf"(?:(?P<even>{even})|(?P<uneven>{uneven})|(?P<open>.*))\n", text)

    def standard(self, text: str) -> str:
        """`text` with one byte between cells, and with doubled quotes in place of backslashed ones."""
        text = text.replace(self.separator, self.mark)
        start, end = f"(?<![^{self.ends}])", f"(?=[{self.ends}])"
        if self.is_spaced:
            text = re.sub(f"{start} *({QUOTED})?", r"\1", text)
        if self.quote and "\\" in text and '\\"' in text:  # one character is far quicker to rule out
            cell = f"{start}(?:(?P<standard>{QUOTED})|{BACKSLASHED}){end}"
            text = re.sub(cell, _with_doubled_quotes, text)
        return text

    def split(self, text: str, width: int, types: Types, use_threads: bool) -> list[pa.Array]:
        """The columns that `types` lists. Raises ArrowInvalid if a row does not fit."""
        # Arrow drops a U+FEFF at the very start, which here belongs to a cell.
        data = text.encode("utf-8-sig" if text.startswith("\ufeff") else "utf-8")
        block_size = BYTES_PER_THREAD if use_threads else len(data)
        names = list(map(str, range(width)))
        layout = csv.ReadOptions(use_threads=use_threads, block_size=block_size, column_names=names)
        converting = csv.ConvertOptions(column_types=types, null_values=[""], include_columns=list(types))
        converting.check_utf8 = False  # it has just been decoded
        table = csv.read_csv(pa.BufferReader(data), layout, self.parsing, converting)
        cells = [column.combine_chunks() for column in table.columns]
        if self.mark == self.separator or '"' not in text:
            return cells
        return [pc.replace_substring(each.cast(pa.string()), self.mark, self.separator) for each in cells]


def open_text(blocks: Iterator[str], reading: Reading) -> ReadColumns:
    start = next(blocks, "")
    dialect = _find_dialect(start[:SAMPLE_CHARACTERS].removesuffix("\n") + "\n", reading)
    is_movielens = dialect.separator == "::" or MOVIELENS_NAME.search(reading.label)
    order = list(FIELD_TYPES) if is_movielens and max(map(filled, dialect.grid)) == len(FIELD_TYPES) else []
    reading.names, first = find_layout(dialect.grid, reading, order)
    lines_above = sum(row[0].count("\n") for row in dialect.top[:first])
    body = chain([start.split("\n", lines_above)[-1]], blocks)
    return partial(_batches, body, lines_above + 1, dialect, reading)


def _with_doubled_quotes(cell: re.Match) -> str:
    return cell["standard"] or BACKSLASH_OR_QUOTE.sub(r"\1\2\2", cell[0])


def _has_space_after(separator: str, sample: str) -> bool:
    """The first of the fullest lines decides, which is the header if there is one."""
    lines = re.sub(QUOTED, '"', sample).split("\n", TOP_ROWS)[:TOP_ROWS]
    fullest = max((line.split(separator) for line in lines), key=filled)
    return {cell[:1] for cell in fullest[1:]} - {"", '"'} == {" "}


def _find_dialect(sample: str, reading: Reading) -> Dialect:
    """The separator that reveals a header or, failing that, splits most regularly."""
    separators = [",", *(separator for separator in ("\t", ";", "|", "::") if separator in sample)]
    if len(reading.required) > 1 or "_id " in sample.partition("\n")[0]:
        separators.append(" ")
    ranks = {}
    for separator in [reading.options.separator] if reading.options.separator else separators:
        dialect = Dialect(separator, sample, reading)
        header, width = find_header(dialect.grid, reading, only_sure=True), usual_width(dialect.grid)
        if header == 0 or (header and separator != " "):  # prose can hold the words of a header
            return dialect
        splits = sum(width - 1 for row in dialect.grid if len(row) == width)
        # Spaces and commas stand inside cells too, so a space is the last resort and a comma loses a tie.
        ranks[dialect] = splits > 0 and separator != " ", splits, splits > 0 and separator != ","
    return max(ranks, key=lambda dialect: ranks[dialect])


def _batches(
    blocks: Iterator[str], line: int, dialect: Dialect, reading: Reading, positions: list[int]
) -> Batches:
    width, rest = len(reading.names), ""
    as_text = {str(place): pa.string() for place in positions}
    as_declared = as_text | {str(place): pa.float64() for place in positions if place in reading.floats}
    for block in blocks:
        text, rest = dialect.standard(rest + block), ""
        if cells := _split_regular(text, width, as_declared, dialect):
            yield cells, range(line, line + len(cells[0]))
            line += len(cells[0])
            continue
        rows, rest = _even_rows(text, line, dialect, reading)
        if rows:
            yield dialect.split("".join(rows.values()), width, as_text, use_threads=False), list(rows)
        line += text.count("\n") - rest.count("\n")
        if len(rest) > LONGEST_LINE:
            break
    if rest:
        raise reading.error(line, f"{STRAY}.")


def _split_regular(text: str, width: int, types: Types, dialect: Dialect) -> list[pa.Array]:
    """No columns unless each line is one good row, as only a look at each row can tell its line."""
    one_line_cells = f"^(?:{dialect.cell(QUOTED_ON_ONE_LINE)}[{dialect.ends}])*$"
    if '"' not in text or matches(pa.array([text]), one_line_cells).true_count:
        with suppress(pa.ArrowInvalid):
            return dialect.split(text, width, types, use_threads=True)
    return []


def _even_rows(text: str, line: int, dialect: Dialect, reading: Reading) -> tuple[dict[int, str], str]:
    """The good rows by line, each as wide as the header, and the rest of `text` if a quote stays open."""
    width = len(reading.names)
    rows: dict[int, str] = {}
    for match in dialect.rows(text, width):
        row = match[0]
        if match.lastgroup == "open":
            return rows, text[match.start() :]
        n_lines = row.count("\n")
        if n_lines > 1 and not reading.options.quotes and _holds_rows(row, width, dialect):
            raise reading.error(line, f"{STRAY}, or --quotes=csv if the cell does span rows.")
        if match.lastgroup == "uneven":
            row = _evened(row, line, dialect, reading)
        if row:
            rows[line] = row
        line += n_lines
    return rows, ""


def _evened(row: str, line: int, dialect: Dialect, reading: Reading) -> str:
    """A separator may end a row but not the header, or the reverse. Any other uneven row is left out."""
    cells, width = re.findall(f"({dialect.cell()})[{dialect.ends}]", row), len(reading.names)
    content = [cell.strip('"') for cell in cells]
    if not filled(content):
        reading.dropped["blank"] += 1
    elif filled(content[width:]) or filled(reading.names[len(cells) :]):
        text = shown(dialect.separator.join(cells))
        reading.bad_row(line, f"{text} has {counted(len(cells), 'cell')}, not {width}")
    else:
        return dialect.mark.join(cells[:width] + [""] * (width - len(cells))) + "\n"
    return ""


def _holds_rows(row: str, width: int, dialect: Dialect) -> bool:
    """Whether two stray quotes have made one cell of whole rows. Prose has words where a row has codes."""
    lines = row[:-1].split("\n")
    if lines[-1].count(dialect.mark) < width - 1:
        return False
    separator = re.escape(dialect.mark) + ("" if dialect.is_spaced else "(?! )")  # prose has a space there
    first, *later = (re.split(separator, line) for line in lines)
    if min(len(first), len(later[-1])) < width:
        return False
    leading = row.partition('"')[0].split(dialect.mark)[:width]
    places = [place for place, cell in enumerate(leading) if CODE.fullmatch(cell)]
    below_codes = [cells[place] for cells in later if len(cells) >= width for place in places]
    return not places or any(map(CODE.fullmatch, below_codes))
