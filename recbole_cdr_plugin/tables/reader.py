"""A user's file or DataFrame as a table with canonical columns."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial, reduce
from itertools import product
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import WORDS, counted, shown
from recbole_cdr_plugin.tables import values
from recbole_cdr_plugin.tables.columns import chosen_name
from recbole_cdr_plugin.tables.formats import read_batches
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.times import TimeParser

NO_OPTIONS = ReadOptions()
FAULTS = {RATING: "is no number", TIME: "is no Unix time or known kind of date (see --date_format)"}
LIKELY = {
    RATING: r"-?(\d\d?|100)([.,]\d+)?",
    TIME: r"([6-9]|1\d)(\d{3})*\d{8}(\.\d+)?|(19|20)\d{6}|(\d+|[A-Z][a-z]{2,8})[-/. ]\w+[-/., ]+\d+(\W.*|T.*)?",
}


def read_table(
    source: Any,
    required: Sequence[str],
    optional: Sequence[str] = (),
    options: ReadOptions = NO_OPTIONS,
    expected: Sequence[str] = (),
) -> pa.Table:
    """The `required` fields of a path or DataFrame, and the `optional` ones that it has, row for row.

    Ids are strings, ratings and Unix seconds are float64, and nothing is null. Raises DataError for a
    bad or ambiguous table, or if a column with an unknown name may hold one of the `expected` fields.
    """
    reading = Reading(source, required, optional, options)
    unsettled = [field for field in expected if chosen_name(field, reading) is None]
    reading.select_others = lambda names: reading.unused if {*unsettled} - {*reading.positions} else []
    parts = list(checked_tables(reading))
    for field, place in product({*unsettled} - {*reading.positions}, reading.unused) if parts else ():
        cells = pc.utf8_trim_whitespace(parts[0][str(place)][:1000].combine_chunks())
        if values.matches(cells, f"^({LIKELY[field]})$").true_count > values.is_blank(cells).false_count / 2:
            name, option = reading.names[place], f"--{WORDS[field]}_column"
            raise DataError(
                f"{reading.label}: is {shown(name)} the {WORDS[field]}? Give {option}={name} or {option}=none."
            )
    types = {field: pa.float64() if field in FAULTS else pa.string() for field in reading.positions}
    table = pa.concat_tables(parts or [pa.schema(types).empty_table()]).select(list(types)).combine_chunks()
    for field in types.keys() & {USER, ITEM}:
        note_spaces(field, table[field], reading)
    if reading.dropped["bad"]:
        reading.notes.append(f"Skipped {counted(reading.dropped['bad'], 'bad row')} in all.")
    for note in dict.fromkeys(reading.notes):
        logging.getLogger("recbole_cdr_plugin").warning("%s: %s", reading.label, note)
    return table


def read_ids(source: Any, field: str, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """The `field` of a path or DataFrame, or a list, array or Series of ids. Raises as `read_table` does."""
    if not (isinstance(source, str | PathLike) or hasattr(source, "columns")):
        source = list(source)
        if all(type(value) is str for value in source):
            return source
        from pandas import DataFrame

        source = DataFrame({field: source})
    return read_table(source, [field], options=options)[field].to_pylist()


def checked_tables(reading: Reading) -> Iterator[pa.Table]:
    """Batch by batch: the fields under their canonical names, then the other selected columns as text."""
    if not (isinstance(reading.source, str | PathLike) or hasattr(reading.source, "iloc")):
        raise DataError(f"Expected a path or a pandas DataFrame, not a {type(reading.source).__name__}.")
    parsers = {TIME: TimeParser(reading), RATING: partial(values.as_numbers, decimal=reading.options.decimal)}
    with closing(read_batches(reading)) as batches:
        for batch, numbers in batches:
            batch = [
                cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in batch
            ]
            columns = {}
            for field, cells in zip(reading.positions, batch):
                trim = field == "domain" or reading.options.id_spaces == "trim"
                try:
                    if field != RATING and cells.type == pa.float32():
                        values.refuse_any(
                            pc.greater_equal(pc.abs(cells), 2.0**24), "has more digits than float32 keeps."
                        )
                    columns[field] = parsers[field](cells) if field in parsers else values.as_ids(cells, trim)
                except values.AmbiguousCellError as doubt:
                    index, problem = doubt.args
                    raise reading.error(
                        numbers[index], f"the {WORDS[field]} {shown(cells[index])} {problem}"
                    ) from None
            others = dict(
                zip(map(str, reading.selected[len(columns) :]), map(values.as_text, batch[len(columns) :]))
            )
            yield _usable_rows(pa.record_batch(columns | others), batch, numbers, reading)


def _usable_rows(
    rows: pa.RecordBatch, batch: list[pa.Array], numbers: Sequence[int], reading: Reading
) -> pa.Table:
    fields = list(reading.positions)
    # Files joined end to end repeat their header. One cell alone could be an id, so it takes two.
    echoes = [pc.equal(values.as_text(rows[i]), reading.names[p]) for i, p in enumerate(reading.selected[:2])]
    is_header = pc.and_(echoes[0], echoes[1] if len(echoes) > 1 else False).fill_null(False)
    is_usable = pc.and_not(reduce(pc.and_, [rows[field].is_valid() for field in fields]), is_header)
    for index in pc.indices_nonzero(pc.invert(is_usable)).to_pylist():
        texts = [values.cell_text(cells[index].as_py()).strip() for cells in batch]
        if is_header[index].as_py() or not (any(texts) or reading.is_json):
            reading.dropped["header" if any(texts) else "blank"] += 1
            continue
        field, text = next(pair for pair in zip(fields, texts) if not rows[pair[0]][index].is_valid)
        fault = f"{shown(text)} {FAULTS.get(field, 'is no id')}" if text else "is missing"
        reading.bad_row(numbers[index], f"the {WORDS[field]} {fault}")
    return pa.table(rows.filter(is_usable) if is_usable.false_count else rows)


def note_spaces(field: str, ids: pa.Array, reading: Reading) -> None:
    padded = ids.filter(pc.not_equal(ids, pc.utf8_trim_whitespace(ids)))
    if len(padded) and reading.options.id_spaces is None:
        which = f"{counted(len(padded.unique()), f'{WORDS[field]} id')}, such as {shown(padded[0])}"
        reading.notes.append(f"Kept the spaces around {which}. --id_spaces=trim removes them.")
