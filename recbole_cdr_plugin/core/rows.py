"""Ratings grouped by owner (compressed sparse rows), the form that every stage reads."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """Owner u has columns[starts[u]:starts[u + 1]]. A user's rows stand oldest first."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # int32
    values: np.ndarray  # float32
    n_columns: int
    times: np.ndarray | None = None  # float64; NaN where a row has none

    @classmethod
    def from_grouped(
        cls,
        owners: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, int],
        times: np.ndarray | None = None,
    ) -> "Rows":
        """From entries that are already sorted by owner."""
        starts = _starts(np.bincount(owners, minlength=shape[0]))
        return cls(starts, columns.astype(np.int32), values.astype(np.float32), shape[1], times)

    @classmethod
    def from_entries(
        cls,
        owners: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, int],
        times: np.ndarray | None = None,
        keep_repeats: bool = False,
    ) -> "Rows":
        """From entries in any order. Given order breaks ties in time; of repeats the latest counts."""
        order = _by_owner_and_time(owners, times)
        rows = cls.from_grouped(owners[order], columns[order], values[order], shape, _pick(times, order))
        if keep_repeats or np.diff(np.sort(rows.pairs)).all():
            return rows
        _, from_end = np.unique(rows.pairs[::-1], return_index=True)
        return rows.where(np.sort(len(rows) - 1 - from_end))

    @classmethod
    def empty(cls, n_owners: int, n_columns: int) -> "Rows":
        return cls(
            np.zeros(n_owners + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), n_columns
        )

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_columns

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def sums(self) -> np.ndarray:
        return np.diff(np.r_[0, self.values.cumsum(dtype=float)][self.starts])

    @cached_property
    def column_counts(self) -> np.ndarray:
        return np.bincount(self.columns, minlength=self.n_columns)

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), self.counts)

    @property
    def pairs(self) -> np.ndarray:
        """One number for each owner and column."""
        return self.owners.astype(np.int64) * self.n_columns + self.columns

    @property
    def positions(self) -> np.ndarray:
        """Each entry's place among its owner's."""
        return np.arange(len(self)) - self.starts[self.owners]

    @property
    def moments(self) -> tuple[float, float]:
        """The values' mean and spread; the spread of equal values counts as 1."""
        return float(self.values.mean(dtype=float)), float(self.values.std(dtype=float)) or 1.0

    @cached_property
    def digest(self) -> str:
        """Equal for equal ratings."""
        digest = hashlib.sha256(str(self.n_columns).encode())
        for array in (self.starts, self.columns, self.values):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def transposed(self) -> "Rows":
        from scipy.sparse import csr_matrix

        flipped = csr_matrix((self.values, self.columns, self.starts), self.shape).tocsc()
        columns = flipped.indices.astype(np.int32, copy=False)
        return Rows(flipped.indptr.astype(np.int64), columns, flipped.data, self.shape[0])

    def where(self, kept: np.ndarray) -> "Rows":
        """The entries picked by a mask or by ascending positions."""
        index = np.flatnonzero(kept) if kept.dtype == bool else kept
        return self._picked(np.searchsorted(index, self.starts), index)

    def without(self, owners: np.ndarray) -> "Rows":
        """These owners keep their numbers and lose their entries."""
        kept = np.ones(self.shape[0], bool)
        kept[owners] = False
        return self.where(np.repeat(kept, self.counts)) if len(owners) else self

    def reaching(self, least: float | np.ndarray) -> "Rows":
        """The entries whose value is not below `least`, which includes those that have none."""
        is_below = self.values < least
        return self.where(~is_below) if is_below.any() else self

    def pattern(self) -> Any:
        """A SciPy matrix with a one for each entry."""
        from scipy.sparse import csr_matrix

        return csr_matrix((np.ones(len(self), np.float32), self.columns, self.starts), self.shape, copy=True)

    def take(self, owners: np.ndarray, latest: int | None = None) -> "Rows":
        """The given owners, numbered from 0, each with all or only its `latest` entries."""
        ends = self.starts[owners + 1]
        counts = ends - self.starts[owners]
        counts = counts if latest is None else np.minimum(counts, latest)
        starts = _starts(counts)
        index = np.arange(starts[-1]) + np.repeat(ends - starts[1:], counts)
        return self._picked(starts, index)

    def span(self, owners: slice) -> "Rows":
        """Like `take` for a run of owners, without copying."""
        starts = self.starts[owners.start : owners.stop + 1]
        return self._picked(starts - starts[0], slice(starts[0], starts[-1]))

    def _picked(self, starts: np.ndarray, index: np.ndarray | slice) -> "Rows":
        return Rows(starts, self.columns[index], self.values[index], self.n_columns, _pick(self.times, index))

    def followed_by(self, later: "Rows", keep_repeats: bool = False) -> "Rows":
        """Both sets of entries for the same owners. An entry with no time counts as the latest."""
        both = self, later
        return Rows.from_entries(
            np.concatenate([r.owners for r in both]),
            np.concatenate([r.columns for r in both]),
            np.concatenate([r.values for r in both]),
            self.shape,
            joined_times([(len(r), r.times) for r in both]),
            keep_repeats,
        )

    def beside(self, other: "Rows") -> "Rows":
        """The same owners over both sets of columns, the other's numbered after these."""
        order = _stable_order(np.concatenate([self.owners, other.owners]))
        columns = np.concatenate([self.columns, other.columns + np.int32(self.n_columns)])
        values = np.concatenate([self.values, other.values])
        return Rows(
            self.starts + other.starts, columns[order], values[order], self.n_columns + other.n_columns
        )

    def padded(self, entries: np.ndarray, length: int) -> np.ndarray:
        """One value per entry as a matrix, filled with zeros on the right."""
        matrix = np.zeros((self.shape[0], length), entries.dtype)
        matrix[self.owners, self.positions] = entries
        return matrix


def least_relevant(threshold: dict[str, float] | None) -> float:
    """The lowest rating that counts as a like: RecBole's `threshold`, or else anything above 0."""
    return next(iter(threshold.values())) if threshold else float(np.finfo(np.float32).tiny)


def joined_times(parts: list[tuple[int, np.ndarray | None]]) -> np.ndarray | None:
    """The times of several parts of the given lengths, with NaN for a part that has none."""
    if all(times is None for _, times in parts):
        return None
    return np.concatenate([np.full(length, np.nan) if times is None else times for length, times in parts])


def _starts(counts: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def _pick(times: np.ndarray | None, index: np.ndarray | slice) -> np.ndarray | None:
    return None if times is None else times[index]


def _by_owner_and_time(owners: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    if times is None:
        return _stable_order(owners)
    known = np.isfinite(times).all()
    whole = known and len(times) > 0 and np.ptp(times) < 2**31 and (times == np.rint(times)).all()
    by_time = _stable_order(times - times.min()) if whole else np.argsort(times, kind="stable")
    return by_time[_stable_order(owners[by_time])]


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sorting keys packed with their positions is several times faster than a stable argsort."""
    packed = keys.astype(np.int64) << 32 | np.arange(len(keys))
    packed.sort()
    return packed & 0xFFFFFFFF


@dataclass(frozen=True)
class Cohort:
    """Some users with what is known of them. Owner j of both `Rows` is user number users[j], 0 if new.

    The flags say that a side has rows which training did not see, so that no fitted vector is current.
    """

    users: np.ndarray
    source: Rows
    target: Rows
    new_source: bool = False
    new_target: bool = False

    def __len__(self) -> int:
        return len(self.users)

    @property
    def both(self) -> Rows:
        return self.target.beside(self.source)

    def take(self, index: np.ndarray) -> "Cohort":
        picked = self.users[index], self.source.take(index), self.target.take(index)
        return Cohort(*picked, self.new_source, self.new_target)


@dataclass(frozen=True)
class Question:
    """Held-out target ratings of a cohort, with the same owners."""

    known: Cohort
    asked: Rows
