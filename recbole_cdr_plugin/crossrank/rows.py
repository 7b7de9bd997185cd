"""Both domains' interactions side by side, with each row's strength and age."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions, starts_of
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.kernels.selection import bin_numbers
from recbole_cdr_plugin.kernels.sharding import Blocks, Transposition

CLOCK_TICKS = 4096  # fine enough for the shortest half-life
LEAST_STRENGTH = 0.1  # a view beside a purchase worth a thousand is still a sign of interest


@dataclass(frozen=True)
class JointRows:
    """Both domains in one CSR matrix. A user's source rows come before their target rows."""

    starts: np.ndarray
    target_starts: np.ndarray  # where each user's target rows begin
    columns: np.ndarray  # target items keep their numbers, and the source's follow
    strengths: np.ndarray  # 1 for a row of average value
    ages: np.ndarray  # the share of the target's training rows that came later
    n_targets: int
    n_columns: int

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def users(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_users, dtype=np.int32), self.lengths)

    @cached_property
    def is_target(self) -> np.ndarray:
        return np.arange(len(self.columns)) >= self.target_starts[self.users]

    @cached_property
    def is_shared(self) -> np.ndarray:
        """Which users have rows in both domains."""
        return (self.starts[:-1] < self.target_starts) & (self.target_starts < self.starts[1:])

    def of_users(self, users: np.ndarray, in_target: bool) -> "JointRows":
        """The given users' rows of one domain."""
        firsts = (self.target_starts if in_target else self.starts)[users]
        counts = (self.starts[1:] if in_target else self.target_starts)[users] - firsts
        starts = starts_of(counts)
        rows = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], counts)
        entries = self.columns[rows], self.strengths[rows], self.ages[rows]
        return JointRows(
            starts, starts[:-1] if in_target else starts[1:], *entries, self.n_targets, self.n_columns
        )

    def faded(self, half_life: float) -> np.ndarray:
        """The strengths, halved for each `half_life` of age."""
        return self.strengths * np.exp2(self.ages / np.float32(-half_life))


@dataclass(frozen=True)
class JointShard:
    """The training rows of this process's users."""

    rows: JointRows
    blocks: Blocks  # of all users

    @cached_property
    def by_column(self) -> Transposition:
        return Transposition(self.blocks, self.rows.columns, self.rows.n_columns)


@dataclass(frozen=True)
class Layout:
    """Puts histories on the columns, the clock and the scale of the training rows."""

    source_columns: np.ndarray
    n_targets: int
    clock: np.ndarray  # quantiles of the target's times; empty without times
    source_means: np.ndarray  # for each source item, the mean value in its domain
    target_mean: float

    @classmethod
    def fit(cls, train: Histories, schema: Schema, has_times: bool) -> "Layout":
        """A product that both domains have takes its column in the target."""
        own_columns = schema.n_items + np.arange(schema.n_source_items, dtype=np.int32)
        source_columns = np.where(schema.twins > 0, schema.twins, own_columns)
        times = np.sort(known_times(train.target)) if has_times else np.zeros(0)
        clock = times[np.linspace(0, len(times) - 1, CLOCK_TICKS).astype(np.int64)] if len(times) else times
        values, domains = _values_of(train.source), schema.source_of(train.source.items)
        means = np.array(
            [_mean(values[domains == domain]) for domain in range(len(schema.sources))], np.float32
        )
        source_means = means[schema.source_of(np.arange(schema.n_source_items))]
        return cls(source_columns, schema.n_items, clock, source_means, _mean(_values_of(train.target)))

    @property
    def n_columns(self) -> int:
        return self.n_targets + len(self.source_columns)

    @property
    def has_times(self) -> bool:
        return len(self.clock) > 0

    def join(self, histories: Histories) -> JointRows:
        """Both domains side by side. Rows on items that were added after training are left out."""
        source, target = histories.source, histories.target
        if target.items.max(initial=0) >= self.n_targets:
            target = target.where(target.items < self.n_targets)
        starts = (source.starts + target.starts).astype(np.int64)
        source_rows = np.arange(len(source.items)) + target.starts[source.users]
        target_rows = np.arange(len(target.items)) + source.starts[1:][target.users]

        def merge(of_source: np.ndarray, of_target: np.ndarray, dtype: type) -> np.ndarray:
            merged: np.ndarray = np.empty(starts[-1], dtype)
            merged[source_rows] = of_source
            merged[target_rows] = of_target
            return merged

        columns = merge(self.source_columns[source.items], target.items, np.int32)
        source_strengths = strengths_of(source, self.source_means[source.items])
        strengths = merge(source_strengths, strengths_of(target, self.target_mean), np.float32)
        ages = merge(self._ages(source), self._ages(target), np.float32)
        target_starts = starts[:-1] + source.counts
        return JointRows(starts, target_starts, columns, strengths, ages, self.n_targets, self.n_columns)

    def shard(self, train: Histories) -> JointShard:
        blocks = Blocks(train.source.starts + train.target.starts)
        own = Histories(train.users[blocks.own], train.source.span(blocks.own), train.target.span(blocks.own))
        return JointShard(self.join(own), blocks)

    def _ages(self, rows: Interactions) -> np.ndarray:
        """A row without a time counts as new."""
        if rows.times is None or not self.has_times:
            return np.zeros(len(rows.items))
        return 1 - bin_numbers(self.clock, rows.times) / len(self.clock)


def strengths_of(rows: Interactions, mean_value: float | np.ndarray) -> np.ndarray:
    """A root, so that a purchase worth ten views does not drown a history of views."""
    values = _values_of(rows)
    relative = np.where(np.isnan(values), 1, values / mean_value)
    return np.sqrt(np.maximum(relative, LEAST_STRENGTH**2))


def known_times(rows: Interactions) -> np.ndarray:
    return np.zeros(0) if rows.times is None else rows.times[np.isfinite(rows.times)]


def _values_of(rows: Interactions) -> np.ndarray:
    """The weights of events, or else the ratings."""
    return rows.values if rows.weights is None else rows.weights


def _mean(values: np.ndarray) -> float:
    values = values[values > 0]
    return float(values.mean(dtype=float)) if len(values) else 1.0
