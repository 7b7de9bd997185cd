"""What a bridge is told of users: their source vectors, their histories and a summary of them."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.networks.factors import USER_BIAS_PENALTY, Factors
from recbole_cdr_plugin.networks.sides import blank_table

# Factors carry less across than generosity does; smaller inputs make a network slower to overfit them.
FACTOR_SIZE = 0.3
RATING_BINS, TIME_BINS = 8, 16
SMALLEST_SPREAD = 0.05  # what varies less, such as factors that the penalty has removed, is not blown up


@dataclass(frozen=True)
class Users:
    """A batch. Histories are oldest first and padded on the right."""

    vector: Tensor  # the source factors; in the tuned recipe followed by a 1 and any bias
    summary: Tensor  # of the whole history
    items: Tensor
    ratings: Tensor
    lengths: Tensor
    item_table: Tensor  # the vector of every source item

    def __len__(self) -> int:
        return len(self.vector)

    def __getitem__(self, index: Tensor | slice) -> "Users":
        picked = {f.name: getattr(self, f.name)[index] for f in fields(self) if f.name != "item_table"}
        return Users(**picked, item_table=self.item_table)

    @property
    def present(self) -> Tensor:
        return torch.arange(self.items.shape[1], device=self.items.device) < self.lengths[:, None]

    @property
    def history(self) -> Tensor:
        """[users, length, item width]"""
        return nn.functional.embedding(self.items, self.item_table)


class Reader(nn.Module):
    """The paper's: the fitted vector as it is, and the last items rated above a threshold."""

    summary_size = 0

    def __init__(self, source: Factors, length: int, above: float | None) -> None:
        super().__init__()
        self.length, self.above = length, above
        self.width = self.vector_size = self.item_size = source.width

    def calibrate(self, source: Factors, cohort: Cohort) -> None:
        """Learn what is usual among the users that the bridge trains on."""

    def describe(self, source: Factors, cohort: Cohort) -> tuple[Tensor, Tensor]:
        vector = source.current(cohort.source, cohort.users, cohort.new_source)[:, : self.width]
        return vector, vector[:, :0]

    def item_table(self, source: Factors) -> Tensor:
        return source.items.vectors.detach()

    def forward(self, source: Factors, cohort: Cohort) -> Users:
        rows = cohort.source if self.above is None else cohort.source.where(cohort.source.values > self.above)
        rows = rows.take(np.arange(len(cohort)), latest=self.length)
        length = max(int(rows.counts.max(initial=0)), 1)
        history = (
            rows.padded(rows.columns, length).astype(np.int64),
            rows.padded(rows.values, length),
            rows.counts,
        )
        vector, summary = self.describe(source, cohort)
        items, ratings, lengths = (torch.as_tensor(part, device=vector.device) for part in history)
        return Users(vector, summary, items, ratings, lengths, self.item_table(source))


class _ScaledReader(Reader):
    """Centres and scales its numbers, so that one penalty and one learning rate suit any data."""

    center: Tensor
    scale: Tensor
    edges: Tensor
    table: Tensor

    def __init__(
        self, source: Factors, length: int, above: float | None, biases: int, statistics: int, bins: int
    ) -> None:
        super().__init__(source, length, above)
        self.vector_size, self.item_size = self.width + 1 + biases, self.width + biases
        self.summary_size = statistics + bins
        self.register_buffer("center", torch.zeros(self.vector_size + self.summary_size))
        self.register_buffer("scale", torch.ones(self.vector_size + self.summary_size))
        self.register_buffer("edges", torch.zeros(bins - 1, dtype=torch.float64))
        self.register_buffer("table", blank_table(len(source.item_counts), self.item_size))

    def measure(self, source: Factors, cohort: Cohort) -> Tensor:
        """Vector and summary side by side, with 0 in the constant's place and NaN for the unknown."""
        raise NotImplementedError

    def describe(self, source: Factors, cohort: Cohort) -> tuple[Tensor, Tensor]:
        numbers = ((self.measure(source, cohort) - self.center) * self.scale).nan_to_num()
        return numbers[:, : self.vector_size], numbers[:, self.vector_size :]

    def item_table(self, source: Factors) -> Tensor:
        return self.table

    def _set_center(self, numbers: Tensor) -> None:
        self.center.copy_(numbers.nanmean(0).nan_to_num())
        self.center[self.width] = -1

    def _set_edges(self, values: np.ndarray) -> None:
        """Bins of about equal counts; few distinct values get one each."""
        sample = values[:: 1 + len(values) // 100_000]
        edges = np.unique(sample[np.isfinite(sample)])
        if len(edges) > len(self.edges) + 1:
            edges = np.unique(np.nanquantile(sample, np.linspace(0, 1, len(self.edges) + 2)[1:]))
        self.edges.fill_(np.inf)[: max(len(edges) - 1, 0)] = torch.as_tensor(edges[:-1].astype(float))

    def _histogram(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        bins = len(self.edges) + 1
        cells = rows.owners.astype(np.int64) * bins + np.searchsorted(self.edges.cpu().numpy(), values)
        return np.bincount(cells, np.isfinite(values), rows.shape[0] * bins).reshape(-1, bins)


class RatingReader(_ScaledReader):
    """Adds the user's generosity and spread of ratings, and how liked and known their items are."""

    usual: Tensor

    def __init__(self, source: Factors, length: int, above: float | None) -> None:
        super().__init__(source, length, above, biases=1, statistics=3, bins=RATING_BINS)
        self.register_buffer("usual", torch.zeros(3 + RATING_BINS))

    def calibrate(self, source: Factors, cohort: Cohort) -> None:
        self._set_edges(cohort.source.values)
        self.table.copy_(source.items())
        usual_square = source.item_counts @ self.table[:, :-1].square().mean(1) / source.item_counts.sum()
        self.table[:, :-1] *= FACTOR_SIZE / usual_square.sqrt().clamp_min(SMALLEST_SPREAD)
        self.usual.copy_(self._sums(source, cohort.source).sum(0) / len(cohort.source))
        numbers = self.measure(source, cohort)
        self._set_center(numbers)
        spread = numbers.std(0, correction=0)
        spread[: self.width], spread[self.width] = spread[: self.width].square().mean().sqrt(), 1
        self.scale.copy_(1 / spread.clamp_min(SMALLEST_SPREAD))
        self.scale[: self.width] *= FACTOR_SIZE

    def _sums(self, source: Factors, rows: Rows) -> Tensor:
        biases, counts = (
            column.cpu().numpy()[rows.columns] for column in (self.table[:, -1], source.item_counts)
        )
        sums = [
            np.bincount(rows.owners, v, rows.shape[0])
            for v in (rows.values - biases, biases, np.log1p(counts))
        ]
        return torch.as_tensor(np.column_stack([*sums, self._histogram(rows, rows.values)])).to(self.table)

    def measure(self, source: Factors, cohort: Cohort) -> Tensor:
        factors = source.fold_in(cohort.source, cohort.users)[:, : self.width]
        counts = torch.as_tensor(cohort.source.counts).to(factors)[:, None]
        means = (self._sums(source, cohort.source) + USER_BIAS_PENALTY * self.usual) / (
            counts + USER_BIAS_PENALTY
        )
        return torch.cat([pad(factors, (0, 1)), means, counts.log1p()], 1)


class RankingReader(_ScaledReader):
    """The direction of the user's factors, how active they are, and when they were."""

    def __init__(self, source: Factors, length: int, above: float | None) -> None:
        super().__init__(source, length, above, biases=0, statistics=1, bins=TIME_BINS)

    def calibrate(self, source: Factors, cohort: Cohort) -> None:
        self._set_edges(np.zeros(1) if cohort.source.times is None else cohort.source.times)
        self.table.copy_(normalize(source.items()[:, :-1]) * self.width**0.5)
        self._set_center(self.measure(source, cohort))
        self.scale[self.vector_size] = 0.1

    def measure(self, source: Factors, cohort: Cohort) -> Tensor:
        rows = cohort.source
        direction = normalize(source.fold_in(rows, cohort.users)[:, :-1])
        periods = self._histogram(rows, np.full(len(rows), np.nan) if rows.times is None else rows.times)
        dated = periods.sum(1, keepdims=True)
        periods = np.sqrt(periods / np.where(dated > 0, dated, np.nan))
        summary = np.column_stack([np.zeros(len(dated)), np.log1p(rows.counts), periods])
        return torch.cat([direction, torch.as_tensor(summary).to(direction)], 1)
