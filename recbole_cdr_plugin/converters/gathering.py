"""Many batches into one table that holds each distinct id once."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LEAST_ROWS_PER_FOLD = 1 << 21


class _IdColumn:
    def __init__(self) -> None:
        self.distinct = pa.array([], pa.string())
        self.numbered: list[pa.Array] = []
        self.waiting: list[pa.Array] = []
        self.rows_waiting = 0

    def extend(self, chunks: list[pa.Array]) -> None:
        self.waiting += chunks
        self.rows_waiting += sum(map(len, chunks))
        # Each fold hashes the known ids again, so it waits until that is the smaller part of the work.
        if self.rows_waiting >= max(LEAST_ROWS_PER_FOLD, 2 * len(self.distinct)):
            self._fold()

    def finish(self) -> pa.Array:
        self._fold()
        numbers, self.numbered = pa.concat_arrays(self.numbered), []
        return pa.DictionaryArray.from_arrays(numbers, self.distinct)

    def _fold(self) -> None:
        """The known ids go first, and so keep their numbers."""
        encoded = pc.dictionary_encode(pa.concat_arrays([self.distinct, *self.waiting]))
        self.numbered.append(pa.concat_arrays([encoded.indices[len(self.distinct) :]]))
        self.distinct, self.waiting, self.rows_waiting = encoded.dictionary, [], 0


def gather(tables: Iterable[pa.Table], id_fields: Collection[str]) -> pa.Table:
    """The columns in `id_fields` come back dictionary-encoded, each with a single dictionary."""
    ids: defaultdict[str, _IdColumn] = defaultdict(_IdColumn)
    others: dict[str, list[pa.Array]] = {}
    for table in tables:
        for name, column in zip(table.column_names, table.columns):
            (ids[name] if name in id_fields else others.setdefault(name, [])).extend(column.chunks)
    columns = {field: column.finish() for field, column in ids.items()}
    return pa.table(columns | {name: pa.chunked_array(chunks) for name, chunks in others.items() if chunks})


def numbers_of(ids: pa.ChunkedArray) -> np.ndarray:
    """Equal ids have equal numbers."""
    return ids.combine_chunks().indices.to_numpy()
