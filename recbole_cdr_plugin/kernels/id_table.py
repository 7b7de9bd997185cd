"""Finds many ids in a vocabulary at once. Its arrays stay in the cache, where a dict's objects do not."""

import numpy as np

from recbole_cdr_plugin.core.vocabulary import Ids, Vocabulary
from recbole_cdr_plugin.kernels.compiled import kernel, prefetch

FNV_OFFSET, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # spreads the last byte over the high bits
AHEAD = 8
LONG_LIST = 4096


class IdTable:
    """A hash table with linear probing, at most half full. A slot holds an id's number, or 0."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.text, self.starts = _arrays(vocabulary)
        self.n_bits = len(vocabulary).bit_length() + 1
        self.slots = _filled(_first_slots(self.text, self.starts, self.n_bits), 2**self.n_bits)
        self._last: tuple[list[str], np.ndarray] = [], np.zeros(0, np.int32)

    def encode(self, ids: Ids) -> np.ndarray:
        """As the vocabulary does. The last long list is remembered: a shop sends its stock each time."""
        if not isinstance(ids, list) or len(ids) < LONG_LIST:
            return self._find(ids)
        last_ids, numbers = self._last
        if ids != last_ids:
            numbers = self._find(ids)
            self._last = ids.copy(), numbers
        return numbers.copy()

    def _find(self, ids: Ids) -> np.ndarray:
        text, starts = _arrays(Vocabulary(ids))
        places = _first_slots(text, starts, self.n_bits)
        return _found(self.slots, self.text, self.starts, places, text, starts)


def _arrays(vocabulary: Vocabulary) -> list[np.ndarray]:
    """Always read-only, so that each kernel is compiled once."""
    arrays = [array.view() for array in vocabulary.to_arrays()]
    for array in arrays:
        array.flags.writeable = False
    return arrays


@kernel
def _first_slots(text: np.ndarray, starts: np.ndarray, n_bits: int) -> np.ndarray:
    places = np.zeros(len(starts) - 1, np.int64)
    for index in range(len(places)):
        digest = FNV_OFFSET
        for at in range(starts[index], starts[index + 1]):
            digest = (digest ^ text[np.uintp(at)]) * FNV_PRIME
        places[index] = (digest * GOLDEN_RATIO) >> np.uint64(64 - n_bits)
    return places


@kernel
def _filled(places: np.ndarray, size: int) -> np.ndarray:
    slots = np.zeros(size, np.int32)
    for index, place in enumerate(places):
        while slots[place]:
            place = (place + 1) & (size - 1)
        slots[place] = index + 1
    return slots


@kernel
def _found(
    slots: np.ndarray,
    known_text: np.ndarray,
    known_starts: np.ndarray,
    places: np.ndarray,
    text: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    numbers = np.zeros(len(places), np.int32)
    for index, place in enumerate(places):
        # What a later id will read is fetched in three steps, since each tells where the next is.
        prefetch(slots, places[min(index + 3 * AHEAD, len(places) - 1)])
        prefetch(known_starts, slots[places[min(index + 2 * AHEAD, len(places) - 1)]])
        prefetch(known_text, known_starts[slots[places[min(index + AHEAD, len(places) - 1)]]])
        start, length = starts[index], starts[index + 1] - starts[index]
        while slots[place]:
            known_start = known_starts[slots[place] - 1]
            if known_starts[slots[place]] - known_start == length:
                n_equal = 0
                while (
                    n_equal < length
                    and known_text[np.uintp(known_start + n_equal)] == text[np.uintp(start + n_equal)]
                ):
                    n_equal += 1
                if n_equal == length:
                    numbers[index] = slots[place]
                    break
            place = (place + 1) & (len(slots) - 1)
    return numbers
