"""Tables whose cells have types: DataFrames, Parquet files and workbooks."""

from typing import Any, BinaryIO

from recbole_cdr_plugin.core.errors import DataError, unknown
from recbole_cdr_plugin.core.phrases import listed
from recbole_cdr_plugin.tables.columns import TOP_ROWS, find_header, find_layout, select_columns
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.reading import Batches, Reading
from recbole_cdr_plugin.tables.values import cell_text, column_of

BATCH_ROWS = 1 << 18


def frame_batches(frame: Any, reading: Reading) -> Batches:
    reading.unit = "row"
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    if names == [str(place) for place in range(len(names))]:  # as read with header=None
        names = (split_list(reading.options.columns) or names)[: len(names)]
    columns = [frame.iloc[:, place] for place in select_columns(names, reading)]
    columns = [each.dt.start_time if str(each.dtype).startswith("period") else each for each in columns]
    for first in range(0, len(frame), BATCH_ROWS):
        yield [column_of(each.iloc[first : first + BATCH_ROWS]) for each in columns], range(first, len(frame))


def parquet_batches(file: BinaryIO, reading: Reading) -> Batches:
    from pyarrow.parquet import ParquetFile

    reading.unit = "row"
    content, first = ParquetFile(file), 1
    names = [reading.names[place] for place in select_columns(content.schema_arrow.names, reading)]
    for rows in content.iter_batches(BATCH_ROWS, columns=names):
        yield [rows[name] for name in names], range(first, first + len(rows))
        first += len(rows)


def workbook_batches(file: BinaryIO, reading: Reading) -> Batches:
    from python_calamine import CalamineError, CalamineWorkbook

    reading.unit = "row"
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
    names, first = find_layout(tops[title], reading)
    rows = sheets[title][first:]
    cells = [
        column_of([_sheet_value(row[place]) for row in rows]) for place in select_columns(names, reading)
    ]
    yield cells, range(first + 1, first + 1 + len(rows))


def _sheet_value(value: Any) -> Any:
    if type(value) in (int, float) and abs(value) >= 1e15:
        return f"{value:.15E}"  # a spreadsheet keeps 15 digits, so this must not pass for an id
    return None if value == "" else value
