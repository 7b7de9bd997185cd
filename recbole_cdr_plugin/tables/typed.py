"""Tables whose cells have types: DataFrames, Parquet files and workbooks."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa

from recbole_cdr_plugin.core.errors import DataError, unknown
from recbole_cdr_plugin.tables.cells import cell_text, column_of
from recbole_cdr_plugin.tables.columns import listed
from recbole_cdr_plugin.tables.header import ROWS_SEARCHED, filled, find_header, find_layout
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.source import Batch, Reading, Source

if TYPE_CHECKING:
    from pandas import DataFrame, Series

BATCH_ROWS = 1 << 18


def frame_source(frame: "DataFrame", reading: Reading) -> Source:
    """Rows are numbered from 0, as by `iloc`."""
    reading.unit = "row"
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    if names == [str(place) for place in range(len(names))]:  # as read with header=None
        names = (split_list(reading.options.columns) or names)[: len(names)]

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        for first in range(0, len(frame), BATCH_ROWS):
            rows = frame.iloc[first : first + BATCH_ROWS]
            yield Batch(
                [_frame_column(rows.iloc[:, place]) for place in positions], range(first, first + len(rows))
            )

    return Source(names, batches)


def _frame_column(series: "Series") -> pa.Array:
    """Arrow would hand over a period as its ordinal."""
    return column_of(series.dt.start_time if series.dtype.name.startswith("period") else series)


def parquet_source(file: BinaryIO, reading: Reading) -> Source:
    from pyarrow import parquet

    reading.unit = "row"
    content = parquet.ParquetFile(file)
    names = content.schema_arrow.names

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        wanted, first = [names[place] for place in positions], 1
        for rows in content.iter_batches(BATCH_ROWS, columns=wanted):
            yield Batch([rows[name] for name in wanted], range(first, first + len(rows)))
            first += len(rows)

    return Source(names, batches)


def workbook_source(file: BinaryIO, reading: Reading) -> Source:
    reading.unit = "row"
    sheets = _read_sheets(file, reading)
    tops = {
        name: [list(map(cell_text, row)) for row in rows[:ROWS_SEARCHED]] for name, rows in sheets.items()
    }
    used = [name for name, top in tops.items() if any(map(filled, top))] or list(sheets)[:1]
    fitting = [name for name in used if find_header(tops[name], reading) is not None] or used
    if len(fitting) != 1:
        raise DataError(f"{reading.label} has the sheets {listed(fitting)}. Choose one with --sheet=NAME.")
    sheet = fitting[0]
    if len(used) > 1:
        reading.note(f"The table is on sheet {sheet!r}.")
    layout = find_layout(tops[sheet], reading)
    rows = sheets[sheet][layout.first_row :]

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        cells = [column_of([None if row[place] == "" else row[place] for row in rows]) for place in positions]
        yield Batch(cells, range(layout.first_row + 1, len(sheets[sheet]) + 1))

    return Source(layout.names, batches)


def _read_sheets(file: BinaryIO, reading: Reading) -> dict[str, list]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names if reading.options.sheet is None else [str(reading.options.sheet)]
        if not set(names) <= set(workbook.sheet_names):
            raise unknown("--sheet", names[0], workbook.sheet_names)
        sheets = (workbook.get_sheet_by_name(name) for name in names)
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        problem = f"{reading.label} cannot be read as a workbook ({error})."
        raise DataError(f"{problem} If it is a zip archive, unpack it first.") from None
