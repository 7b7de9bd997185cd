"""Interactions grouped by user (compressed sparse rows), the form that every stage reads."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Interactions:
    """User u has items[starts[u]:starts[u + 1]]. They stand oldest first.

    `values` are ratings, or ones in a log. Once `transposed`, users and items swap their roles.
    """

    starts: np.ndarray  # int64
    items: np.ndarray  # int32
    values: np.ndarray  # float32
    n_items: int
    times: np.ndarray | None = None  # float64; NaN where a row has none
    weights: np.ndarray | None = None  # float32; how much each counts as a like, if not all count as one

    @classmethod
    def from_grouped(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, int],
        times: np.ndarray | None = None,
    ) -> "Interactions":
        """From entries that are already sorted by user."""
        starts = starts_of(np.bincount(users, minlength=shape[0]))
        return cls(starts, items.astype(np.int32), values.astype(np.float32), shape[1], times)

    @classmethod
    def from_entries(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, int],
        times: np.ndarray | None = None,
        keep_repeats: bool = False,
    ) -> "Interactions":
        """From entries in any order. Given order breaks ties in time; of repeats the latest counts."""
        order = _by_user_and_time(users, times)
        rows = cls.from_grouped(users[order], items[order], values[order], shape, _pick(times, order))
        return rows if keep_repeats else rows.latest()

    def latest(self) -> "Interactions":
        """Of a user's entries with one item, only the last."""
        pairs = self.pairs
        if np.diff(np.sort(pairs)).all():
            return self
        _, from_end = np.unique(pairs[::-1], return_index=True)
        return self.where(np.sort(len(self) - 1 - from_end))

    def strongest(self, is_event: np.ndarray | bool = True) -> "Interactions":
        """Of a user's entries with one item, only the last; of events, the last with the highest value."""
        strengths = np.where(is_event, np.nan_to_num(self.values, nan=np.inf), 0)
        order = np.lexsort((strengths, self.pairs))
        return self.where(np.sort(order[np.diff(self.pairs[order], append=-1) != 0]))

    @classmethod
    def empty(cls, n_users: int, n_items: int) -> "Interactions":
        return cls(np.zeros(n_users + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), n_items)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_items

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def sums(self) -> np.ndarray:
        return np.diff(np.r_[0, self.values.cumsum(dtype=float)][self.starts])

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def totals(self) -> np.ndarray:
        """Each user's summed weights."""
        return self.counts if self.weights is None else np.bincount(self.users, self.weights, self.shape[0])

    @cached_property
    def item_totals(self) -> np.ndarray:
        return (
            self.item_counts if self.weights is None else np.bincount(self.items, self.weights, self.n_items)
        )

    @cached_property
    def users(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), self.counts)

    @property
    def pairs(self) -> np.ndarray:
        """One number for each user and item."""
        return self.users.astype(np.int64) * self.n_items + self.items

    def places_of(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The entry that has each pair of a user and an item, or -1. Far sooner than np.isin."""
        pairs, order = self._sorted_pairs
        wanted = users.astype(np.int64) * self.n_items + items
        nearest = np.searchsorted(pairs[:-1], wanted)
        return np.where((pairs[nearest] == wanted) & (items < self.n_items), order[nearest], -1)

    def has(self, others: "Interactions") -> np.ndarray:
        """Which entries of `others`, which has the same users, are among these."""
        return self.places_of(others.users, others.items) >= 0

    @cached_property
    def _sorted_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs and their entries, both followed by -1."""
        pairs = self.pairs
        order = np.argsort(pairs, kind="stable")
        return np.append(pairs[order], -1), np.append(order, -1)

    @property
    def positions(self) -> np.ndarray:
        """Each entry's place among its user's."""
        return np.arange(len(self)) - self.starts[self.users]

    @property
    def moments(self) -> tuple[float, float]:
        """The values' mean and spread; the spread of equal values counts as 1."""
        return float(self.values.mean(dtype=float)), float(self.values.std(dtype=float)) or 1.0

    @cached_property
    def digest(self) -> str:
        """Equal for equal ratings."""
        digest = hashlib.sha256(str(self.n_items).encode())
        for array in (self.starts, self.items, self.values, () if self.weights is None else self.weights):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def transposed(self) -> "Interactions":
        from scipy.sparse import csr_matrix

        entries = self.values if self.weights is None else np.arange(len(self))
        flipped = csr_matrix((entries, self.items, self.starts), self.shape).tocsc()
        starts, users = flipped.indptr.astype(np.int64), flipped.indices.astype(np.int32, copy=False)
        if self.weights is None:
            return Interactions(starts, users, flipped.data, self.shape[0])
        return Interactions(
            starts, users, self.values[flipped.data], self.shape[0], None, self.weights[flipped.data]
        )

    def where(self, kept: np.ndarray) -> "Interactions":
        """The entries picked by a mask or by ascending positions."""
        index = np.flatnonzero(kept) if kept.dtype == bool else kept
        return self._picked(np.searchsorted(index, self.starts), index)

    def without(self, users: np.ndarray) -> "Interactions":
        """These users keep their numbers and lose their entries."""
        kept = np.ones(self.shape[0], bool)
        kept[users] = False
        return self.where(np.repeat(kept, self.counts)) if len(users) else self

    def reaching(self, least: float | np.ndarray) -> "Interactions":
        """The entries whose value is not below `least`, which includes those that have none."""
        is_below = self.values < least
        return self.where(~is_below) if is_below.any() else self

    def pattern(self) -> Any:
        """A SciPy matrix with a one for each entry."""
        from scipy.sparse import csr_matrix

        return csr_matrix((np.ones(len(self), np.float32), self.items, self.starts), self.shape, copy=True)

    def take(self, users: np.ndarray, latest: int | None = None) -> "Interactions":
        """The given users, numbered from 0, each with all or only its `latest` entries."""
        ends = self.starts[users + 1]
        counts = ends - self.starts[users]
        counts = counts if latest is None else np.minimum(counts, latest)
        starts = starts_of(counts)
        index = np.arange(starts[-1]) + np.repeat(ends - starts[1:], counts)
        return self._picked(starts, index)

    def span(self, users: slice) -> "Interactions":
        """Like `take` for a run of users, without copying."""
        starts = self.starts[users.start : users.stop + 1]
        return self._picked(starts - starts[0], slice(starts[0], starts[-1]))

    def _picked(self, starts: np.ndarray, index: np.ndarray | slice) -> "Interactions":
        optional = _pick(self.times, index), _pick(self.weights, index)
        return Interactions(starts, self.items[index], self.values[index], self.n_items, *optional)

    def followed_by(self, later: "Interactions", keep_repeats: bool = False) -> "Interactions":
        """Both sets of entries for the same users. An entry with no time counts as the latest."""
        both = self, later
        return Interactions.from_entries(
            np.concatenate([r.users for r in both]),
            np.concatenate([r.items for r in both]),
            np.concatenate([r.values for r in both]),
            self.shape,
            _joined_times([(len(r), r.times) for r in both]),
            keep_repeats,
        )

    def beside(self, other: "Interactions") -> "Interactions":
        """The same users over both sets of items, the other's numbered after these. Times are dropped."""
        both = self, other
        order = _stable_order(np.concatenate([self.users, other.users]))
        items = np.concatenate([self.items, other.items + np.int32(self.n_items)])[order]
        values, weights = np.concatenate([self.values, other.values])[order], None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate(
                [np.ones(len(p), "f4") if p.weights is None else p.weights for p in both]
            )[order]
        return Interactions(
            self.starts + other.starts, items, values, self.n_items + other.n_items, None, weights
        )

    def padded(self, entries: np.ndarray, length: int) -> np.ndarray:
        """One value per entry as a matrix, filled with zeros on the right."""
        matrix = np.zeros((self.shape[0], length), entries.dtype)
        matrix[self.users, self.positions] = entries
        return matrix


def _joined_times(parts: list[tuple[int, np.ndarray | None]]) -> np.ndarray | None:
    """The times of several parts of the given lengths, with NaN for a part that has none."""
    if all(times is None for _, times in parts):
        return None
    return np.concatenate([np.full(length, np.nan) if times is None else times for length, times in parts])


def starts_of(counts: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def _pick(times: np.ndarray | None, index: np.ndarray | slice) -> np.ndarray | None:
    return None if times is None else times[index]


def _by_user_and_time(users: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    if times is None:
        return _stable_order(users)
    known = np.isfinite(times).all()
    whole = known and len(times) > 0 and np.ptp(times) < 2**31 and (times == np.rint(times)).all()
    by_time = _stable_order(times - times.min()) if whole else np.argsort(times, kind="stable")
    return by_time[_stable_order(users[by_time])]


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sorting keys packed with their positions is several times faster than a stable argsort."""
    packed = keys.astype(np.int64) << 32 | np.arange(len(keys))
    packed.sort()
    return packed & 0xFFFFFFFF
