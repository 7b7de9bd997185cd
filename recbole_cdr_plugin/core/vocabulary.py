"""The two-way map between users' own ids and row numbers."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import repeat
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

PADDING = "[PAD]"
# A dict of a million ids takes 100 MB, and stops every thread while it is built. A search needs neither.
KNOWN_PER_SEARCHED = 10_000
Ids: TypeAlias = pa.Array | pa.ChunkedArray | Collection[str]


def numbers_in(numbers: dict[str, int], ids: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(numbers.get, ids, repeat(0)), np.int32)


def normalized(ids: pa.Array) -> pa.Array:
    """Ids without what spreadsheets and exports change: case, outer spaces, leading zeros and ".0"."""
    plain = pc.utf8_lower(pc.utf8_trim_whitespace(ids))
    return pc.replace_substring_regex(plain, r"(?s)^(\D*)0+(\d)|\.0+$", r"\1\2")


class Vocabulary:
    """Distinct ids, numbered from 1. As in RecBole, 0 is padding; it also stands for an unknown id."""

    def __init__(self, ids: Ids) -> None:
        if isinstance(ids, pa.ChunkedArray):
            ids = ids.combine_chunks()
        self.ids = pa.array(ids, pa.large_string())

    @classmethod
    def sorted(cls, *columns: pa.Array) -> "Vocabulary":
        """The ids of all columns in byte order, so that numbering does not depend on row order."""
        ids = pc.unique(pa.chunked_array([column.cast(pa.large_string()) for column in columns]))
        return cls(ids.take(pc.sort_indices(ids)))

    def __len__(self) -> int:
        return len(self.ids) + 1

    @cached_property
    def tokens(self) -> np.ndarray:
        """The id of each row number."""
        return np.concatenate([np.array([PADDING], dtype=object), self.ids.to_numpy(zero_copy_only=False)])

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.tokens[1:], range(1, len(self))))

    def encode(self, ids: Ids) -> np.ndarray:
        if isinstance(ids, pa.Array | pa.ChunkedArray):
            found = pc.index_in(ids.cast(pa.large_string()), value_set=self.ids)
            return found.fill_null(-1).to_numpy().astype(np.int32) + 1
        if len(ids) * KNOWN_PER_SEARCHED < len(self):
            return np.fromiter(map(self._search, ids), np.int32)
        return numbers_in(self.numbers, ids)

    def _search(self, wanted: str) -> int:
        place = bisect_left(self._order, wanted, key=lambda index: self.ids[index].as_py())
        is_found = place < len(self._order) and self.ids[self._order[place]].as_py() == wanted
        return int(self._order[place]) + 1 if is_found else 0

    @cached_property
    def _order(self) -> np.ndarray:
        """Arrow sorts by UTF-8 bytes, which is Python's order of texts too."""
        return pc.sort_indices(self.ids).to_numpy()

    def to_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """UTF-8 bytes and where each id starts in them."""
        _, offsets, text = self.ids.buffers()
        starts = np.frombuffer(offsets, np.int64)[self.ids.offset :][: len(self)]
        return np.frombuffer(text or b"", np.uint8)[: starts[-1]], starts

    @classmethod
    def from_arrays(cls, text: np.ndarray, starts: np.ndarray) -> "Vocabulary":
        ids = pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(text))
        ids.validate(full=True)
        return cls(ids)


class LooseVocabulary(Vocabulary):
    """Ids that are equal once `normalized` have one number, and go by one of their spellings."""

    @classmethod
    def sorted(cls, *columns: pa.Array) -> "Vocabulary":
        """The last column's spelling wins."""
        spellings = pa.concat_arrays([Vocabulary.sorted(column).ids for column in reversed(columns)])
        keys = normalized(spellings)
        return cls(spellings.take(pc.index_in(Vocabulary.sorted(keys).ids, keys)))

    @cached_property
    def _keys(self) -> Vocabulary:
        return Vocabulary(normalized(self.ids))

    def encode(self, ids: Ids) -> np.ndarray:
        if isinstance(ids, pa.Array | pa.ChunkedArray):
            return self._keys.encode(normalized(ids))
        return self._keys.encode(normalized(pa.array(ids, pa.string())).to_pylist())
