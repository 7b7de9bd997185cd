"""A source's raw cells as checked, canonical columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import RATING, TIME
from recbole_cdr_plugin.tables.cells import AmbiguousCellError, as_ids, as_numbers, as_text, decoded, is_blank
from recbole_cdr_plugin.tables.columns import DOMAIN, WORDS, locate_fields
from recbole_cdr_plugin.tables.source import Batch, Reading, Source, counted, shown
from recbole_cdr_plugin.tables.times import TimeParser

FAULTS = {RATING: "is no number", TIME: "is no Unix time or known kind of date (see --date_format)"}


class FieldReader:
    def __init__(self, source: Source, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.positions = locate_fields(source.names, reading)
        self.names = {field: source.names[position] for field, position in self.positions.items()}
        self.parsers = {field: self._parser(field) for field in self.positions}

    @property
    def other_positions(self) -> list[int]:
        taken = self.positions.values()
        return [place for place, name in enumerate(self.source.names) if place not in taken and name.strip()]

    def tables(self, others: Sequence[int] = ()) -> Iterator[pa.Table]:
        """The fields under their canonical names, then the columns at `others` as text."""
        for batch in self.source.batches([*self.positions.values(), *others]):
            batch = Batch([decoded(cells) for cells in batch.cells], batch.numbers)
            columns = [self._parse(field, cells, batch) for field, cells in zip(self.positions, batch.cells)]
            usable = self._usable_rows(columns, batch)
            columns += map(as_text, batch.cells[len(columns) :])
            table = pa.table(columns, [*self.positions, *map(str, others)])
            yield table if usable.true_count == len(table) else table.filter(usable)

    def _parser(self, field: str) -> Callable[[pa.Array], pa.Array]:
        options = self.reading.options
        if field == TIME:
            return TimeParser(self.names[TIME], self.reading)
        if field == RATING:
            return partial(as_numbers, decimal=options.decimal)
        return partial(as_ids, trim=field == DOMAIN or options.id_spaces == "trim")

    def _parse(self, field: str, cells: pa.Array, batch: Batch) -> pa.Array:
        try:
            return self.parsers[field](cells)
        except AmbiguousCellError as doubt:
            problem = f"the {WORDS[field]} {shown(cells[doubt.index].as_py())} {doubt.problem}"
            raise self.reading.error(batch.numbers[doubt.index], problem) from None

    def _usable_rows(self, columns: list[pa.Array], batch: Batch) -> pa.Array:
        is_header = self._repeats_header(columns)
        usable = pc.and_not(reduce(pc.and_, [column.is_valid() for column in columns]), is_header)
        if usable.false_count:
            blanks = [is_blank(cells) for cells in batch.cells]
            is_empty = reduce(pc.and_, blanks)
            self.reading.dropped.update({"blank": is_empty.true_count, "header": is_header.true_count})
            for index in pc.indices_nonzero(
                pc.invert(pc.or_(usable, pc.or_(is_empty, is_header)))
            ).to_pylist():
                self.reading.bad_row(batch.numbers[index], self._fault(columns, blanks, batch, index))
        return usable

    def _repeats_header(self, columns: list[pa.Array]) -> pa.Array:
        """As in files that were joined end to end. One cell alone could be an id, so it takes two."""
        if len(self.reading.required) < 2:
            return pa.repeat(False, len(columns[0]))
        echoes = [pc.equal(as_text(cells), name) for cells, name in zip(columns[:2], self.names.values())]
        return pc.and_(*echoes).fill_null(False)

    def _fault(self, columns: list[pa.Array], blanks: list[pa.Array], batch: Batch, index: int) -> str:
        place = next(place for place, column in enumerate(columns) if not column[index].is_valid)
        field = list(self.positions)[place]
        if blanks[place][index].as_py():
            return f"the {WORDS[field]} is missing"
        return (
            f"the {WORDS[field]} {shown(batch.cells[place][index].as_py())} {FAULTS.get(field, 'is no id')}"
        )


def note_spaces(field: str, ids: pa.Array, reading: Reading) -> None:
    if reading.options.id_spaces is None:
        padded = pc.unique(ids.filter(pc.not_equal(ids, pc.utf8_trim_whitespace(ids))))
        if len(padded):
            reading.note(
                f"Kept the spaces around {counted(len(padded), f'{WORDS[field]} id')}, such as "
                f"{shown(padded[0].as_py())}. --id_spaces=trim removes them."
            )
