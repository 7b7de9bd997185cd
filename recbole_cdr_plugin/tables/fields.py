"""A table's raw cells as checked, canonical columns."""

from collections.abc import Iterator, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import EVENT, RATING, TIME
from recbole_cdr_plugin.core.phrases import WORDS, counted, shown
from recbole_cdr_plugin.tables import values
from recbole_cdr_plugin.tables.reading import ReadColumns, Reading
from recbole_cdr_plugin.tables.times import TimeParser

FAULTS = {RATING: "is no number", TIME: "is no Unix time or known kind of date (see --date_format)"}


def checked_tables(read_columns: ReadColumns, others: list[int], reading: Reading) -> Iterator[pa.Table]:
    """Batch by batch: the fields under their canonical names, then the `others` as text, by position."""
    times = TimeParser(reading)
    positions = [*reading.positions.values(), *others]
    names = [reading.names[place] for place in positions]
    for batch, numbers in read_columns(positions):
        batch = [each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch]
        columns = {}
        for field, cells in zip(reading.positions, batch):
            try:
                columns[field] = _parse(field, cells, numbers, times, reading)
            except values.AmbiguousCellError as doubt:
                index, problem = doubt.args
                cell = f"the {WORDS[field]} {shown(cells[index])}"
                raise reading.error(numbers[index], f"{cell} {problem}") from None
        is_usable = _usable_rows(columns, batch, names, numbers, reading)
        texts = {str(place): values.as_text(cells) for place, cells in zip(others, batch[len(columns) :])}
        table = pa.table(columns | texts)
        yield table.filter(is_usable) if is_usable.false_count else table
    if TIME in reading.positions:
        times.refuse_day_numbers()


def _parse(
    field: str, cells: pa.Array, numbers: Sequence[int], times: TimeParser, reading: Reading
) -> pa.Array:
    if field == RATING:
        return values.as_numbers(cells, reading.options.decimal)
    if cells.type == pa.float32():
        is_rounded = pc.greater_equal(pc.abs(cells), values.EXACT_FLOAT32)
        values.refuse_any(is_rounded, "has more digits than a float32 keeps.")
    if field == TIME:
        return times.parse(cells, numbers)
    ids = values.as_ids(cells, trim=field in ("domain", EVENT) or reading.options.id_spaces == "trim")
    if reading.has_half_characters:
        values.refuse_any(pc.match_substring(ids, "\ufffd"), "has a hex escape that is half a character.")
    return ids


def _usable_rows(
    columns: dict, batch: list[pa.Array], names: list[str], numbers: Sequence[int], reading: Reading
) -> pa.Array:
    """Counts blank rows and repeated headers, and reports the other rows that lack a value."""
    is_header = pa.repeat(False, len(batch[0]))
    if len(batch) > 1 and batch[0].type == batch[1].type == pa.string():  # one cell alone could be an id
        is_header = pc.and_(pc.equal(batch[0], names[0]), pc.equal(batch[1], names[1])).fill_null(False)
    is_whole = reduce(pc.and_, [column.is_valid() for column in columns.values()])
    is_usable = pc.and_not(is_whole, is_header)
    if not is_usable.false_count:
        return is_usable
    is_blank = pc.and_(values.are_blank(batch), not reading.is_json)  # a record with other keys is no blank
    reading.dropped.update(blank=is_blank.true_count, header=is_header.true_count)
    is_bad = pc.invert(reduce(pc.or_, [is_usable, is_blank, is_header]))
    for index in pc.indices_nonzero(is_bad).to_pylist():
        place = [column[index].is_valid for column in columns.values()].index(False)
        field, text = list(columns)[place], values.cell_text(batch[place][index].as_py()).strip()
        fault = f"{shown(text)} {FAULTS.get(field, 'is no id')}" if text else "is missing"
        reading.bad_row(numbers[index], f"the {WORDS[field]} {fault}")
    return is_usable


def note_spaces(field: str, ids: pa.Array, reading: Reading) -> None:
    padded = ids.filter(pc.not_equal(ids, pc.utf8_trim_whitespace(ids)))
    if len(padded) and reading.options.id_spaces is None:
        how_many = counted(len(padded.unique()), f"{WORDS[field]} id")
        cure = "--id_spaces=trim removes them."
        reading.notes.append(f"Kept the spaces around {how_many}, such as {shown(padded[0])}. {cure}")
