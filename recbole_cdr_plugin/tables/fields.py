"""A table's raw cells as checked, canonical columns."""

from collections.abc import Iterator, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import RATING, TIME
from recbole_cdr_plugin.core.phrases import WORDS, counted, shown
from recbole_cdr_plugin.tables import values
from recbole_cdr_plugin.tables.formats import open_batches
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.times import TimeParser

FAULTS = {RATING: "is no number", TIME: "is no Unix time or known kind of date (see --date_format)"}


def checked_tables(reading: Reading) -> Iterator[pa.Table]:
    """Batch by batch: the fields under their canonical names, then the other selected columns as text."""
    times = TimeParser(reading)
    with open_batches(reading) as batches:
        for batch, numbers in batches:
            batch = [
                each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch
            ]
            columns = {}
            for field, cells in zip(reading.positions, batch):
                try:
                    columns[field] = _parse(field, cells, times, reading)
                except values.AmbiguousCellError as doubt:
                    index, problem = doubt.args
                    cell = f"the {WORDS[field]} {shown(cells[index])}"
                    raise reading.error(numbers[index], f"{cell} {problem}") from None
            is_usable = _usable_rows(columns, batch, numbers, reading)
            for place, cells in list(zip(reading.selected, batch))[len(columns) :]:
                columns[str(place)] = values.as_text(cells)
            yield pa.table(columns).filter(is_usable) if is_usable.false_count else pa.table(columns)


def _parse(field: str, cells: pa.Array, times: TimeParser, reading: Reading) -> pa.Array:
    if field == RATING:
        return values.as_numbers(cells, reading.options.decimal)
    if cells.type == pa.float32():
        values.refuse_any(pc.greater_equal(pc.abs(cells), 2.0**24), "has more digits than a float32 keeps.")
    if field == TIME:
        return times(cells)
    return values.as_ids(cells, trim=field == "domain" or reading.options.id_spaces == "trim")


def _usable_rows(columns: dict, batch: list[pa.Array], numbers: Sequence[int], reading: Reading) -> pa.Array:
    is_header = pa.repeat(False, len(batch[0]))
    if [cells.type for cells in batch[:2]] == [pa.string()] * 2:  # one cell alone could be an id
        echoes = (pc.equal(cells, reading.names[place]) for cells, place in zip(batch[:2], reading.selected))
        is_header = pc.and_(*echoes).fill_null(False)
    is_usable = pc.and_not(reduce(pc.and_, [column.is_valid() for column in columns.values()]), is_header)
    if is_usable.false_count:
        is_empty = pc.and_(reduce(pc.and_, map(values.is_blank, batch)), not reading.is_json)
        reading.dropped.update(blank=is_empty.true_count, header=is_header.true_count)
        for index in pc.indices_nonzero(pc.invert(reduce(pc.or_, [is_usable, is_empty, is_header]))):
            field, cells = next(pair for pair in zip(columns, batch) if not columns[pair[0]][index].is_valid)
            text = values.cell_text(cells[index].as_py()).strip()
            fault = f"{shown(text)} {FAULTS.get(field, 'is no id')}" if text else "is missing"
            reading.bad_row(numbers[index.as_py()], f"the {WORDS[field]} {fault}")
    return is_usable


def note_spaces(field: str, ids: pa.Array, reading: Reading) -> None:
    padded = ids.filter(pc.not_equal(ids, pc.utf8_trim_whitespace(ids)))
    if len(padded) and reading.options.id_spaces is None:
        which = f"{counted(len(padded.unique()), f'{WORDS[field]} id')}, such as {shown(padded[0])}"
        reading.notes.append(f"Kept the spaces around {which}. --id_spaces=trim removes them.")
