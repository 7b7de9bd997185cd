"""Tables whose cells have types: DataFrames, Parquet files and workbooks."""

from typing import Any, BinaryIO

from recbole_cdr_plugin.core.errors import DataError, unknown
from recbole_cdr_plugin.core.phrases import listed
from recbole_cdr_plugin.tables.header import TOP_ROWS, find_header, find_layout
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.reading import Batches, ReadColumns, Reading
from recbole_cdr_plugin.tables.values import cell_text, column_of

BATCH_ROWS = 1 << 18
SHEET_DIGITS = 15  # a spreadsheet rounds longer numbers


def open_frame(frame: Any, reading: Reading) -> ReadColumns:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    is_unnamed = names == [str(place) for place in range(len(names))]  # as read with header=None
    given = split_list(reading.options.columns)[: len(names)]
    reading.names = given if is_unnamed and given else names

    def batches(positions: list[int]) -> Batches:
        columns = [frame.iloc[:, place] for place in positions]
        columns = [each.dt.start_time if str(each.dtype).startswith("period") else each for each in columns]
        for first in range(0, len(frame), BATCH_ROWS):
            rows = slice(first, first + BATCH_ROWS)
            yield [column_of(each.iloc[rows]) for each in columns], range(len(frame))[rows]

    return batches


def open_parquet(file: BinaryIO, reading: Reading) -> ReadColumns:
    from pyarrow.parquet import ParquetFile

    content = ParquetFile(file)
    reading.names = content.schema_arrow.names

    def batches(positions: list[int]) -> Batches:
        names, first = [reading.names[place] for place in positions], 1
        for rows in content.iter_batches(BATCH_ROWS, columns=names):
            yield [rows[name] for name in names], range(first, first + len(rows))
            first += len(rows)

    return batches


def open_workbook(file: BinaryIO, reading: Reading) -> ReadColumns:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(file)
        titles = book.sheet_names if reading.options.sheet is None else [str(reading.options.sheet)]
        if not set(titles) <= set(book.sheet_names):
            raise unknown("--sheet", titles[0], book.sheet_names)
        sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in titles}
    except CalamineError as error:
        raise DataError(f"{reading.label} is no workbook ({error}). If it is a zip, unpack it.") from None
    tops = {title: [list(map(cell_text, row)) for row in rows[:TOP_ROWS]] for title, rows in sheets.items()}
    used = [title for title in titles if tops[title]] or titles[:1]
    title, *others = [title for title in used if find_header(tops[title], reading) is not None] or used
    if others:
        raise DataError(f"{reading.label} has the sheets {listed([title, *others])}. Give --sheet=NAME.")
    if len(used) > 1:
        reading.notes.append(f"The table is on sheet {title!r}.")
    reading.names, first = find_layout(tops[title], reading)
    rows = sheets[title][first:]

    def batches(positions: list[int]) -> Batches:
        columns = [column_of([_sheet_value(row[place]) for row in rows]) for place in positions]
        yield columns, range(first + 1, first + 1 + len(rows))

    return batches


def _sheet_value(value: Any) -> Any:
    if type(value) in (int, float) and abs(value) >= 10**SHEET_DIGITS:
        return f"{value:.{SHEET_DIGITS}E}"  # so that it cannot pass for an id
    return None if value == "" else value
