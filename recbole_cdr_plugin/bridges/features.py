"""What a bridge is told of users: their source embeddings, their latest items and a summary."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.bases import blank_table
from recbole_cdr_plugin.factors.model import USER_BIAS_PENALTY, FactorModel
from recbole_cdr_plugin.kernels.selection import bin_numbers

# Factors carry less across than generosity does; smaller inputs make a network slower to overfit them.
FACTOR_SIZE = 0.3
SMALLEST_SPREAD = 0.05  # what varies less, such as factors that the penalty has removed, is not blown up


@dataclass(frozen=True)
class UserFeatures:
    """A batch of users, as a bridge reads them. Their latest items stand oldest first, padded on the right.

    Attributes:
        factors: [users, width] from the source's factor model.
        offsets: In the tuned recipe a constant 1 and, for ratings, the user's generosity.
        summary: Numbers about the whole history.
        items: [users, length] source item numbers.
        ratings: [users, length] their ratings.
        lengths: [users] how many of them there are.
        item_table: The vector of every source item, its factors first.
    """

    factors: Tensor
    offsets: Tensor
    summary: Tensor
    items: Tensor
    ratings: Tensor
    lengths: Tensor
    item_table: Tensor

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, index: Tensor | slice) -> "UserFeatures":
        per_user = ("factors", "offsets", "summary", "items", "ratings", "lengths")
        return replace(self, **{name: getattr(self, name)[index] for name in per_user})

    @cached_property
    def vector(self) -> Tensor:
        """[users, shape.vector]: the factors and the offsets."""
        return torch.cat([self.factors, self.offsets], 1)

    @property
    def present(self) -> Tensor:
        """[users, length]: which items are no padding."""
        return torch.arange(self.items.shape[1], device=self.items.device) < self.lengths[:, None]

    @property
    def history(self) -> Tensor:
        """[users, length, shape.item]: the items' vectors."""
        return nn.functional.embedding(self.items, self.item_table)


class FeatureExtractor(nn.Module):
    """The paper's: the fitted factors as they are, and the last items rated above a threshold."""

    n_offsets = n_summary = n_item_biases = 0

    def __init__(self, source: FactorModel, length: int, above: float | None) -> None:
        super().__init__()
        self.length, self.above, self.width = length, above, source.width

    def fit(self, source: FactorModel, histories: Histories) -> None:
        """Learn what is usual among the users that the bridge trains on."""

    def describe(self, source: FactorModel, histories: Histories) -> tuple[Tensor, ...]:
        """The factors, the offsets and the summary."""
        factors = source.embed(histories.source, histories.users, histories.new_source).factors
        return factors, factors[:, :0], factors[:, :0]

    def item_table(self, source: FactorModel) -> Tensor:
        return source.items.vectors.detach()

    def forward(self, source: FactorModel, histories: Histories) -> UserFeatures:
        read = histories.source
        if self.above is not None:
            read = read.where(read.values > self.above)
        read = read.take(np.arange(len(histories)), latest=self.length)
        length = max(int(read.counts.max(initial=0)), 1)
        items, ratings = read.padded(read.items, length).astype(np.int64), read.padded(read.values, length)
        latest = map(source.tensor, (items, ratings, read.counts))
        return UserFeatures(*self.describe(source, histories), *latest, self.item_table(source))  # type: ignore[call-arg]


class _ScaledFeatures(FeatureExtractor):
    """Centres and scales its numbers, so that one penalty and one learning rate suit any data."""

    n_bins: int
    center: Tensor
    scale: Tensor
    edges: Tensor
    table: Tensor

    def __init__(self, source: FactorModel, length: int, above: float | None) -> None:
        super().__init__(source, length, above)
        self.sizes = [self.width, self.n_offsets, self.n_summary]
        self.register_buffer("center", torch.zeros(sum(self.sizes)))
        self.register_buffer("scale", torch.ones(sum(self.sizes)))
        self.register_buffer("edges", torch.zeros(self.n_bins - 1, dtype=torch.float64))
        self.register_buffer("table", blank_table(len(source.item_counts), self.width + self.n_item_biases))

    def measure(self, source: FactorModel, histories: Histories) -> Tensor:
        """Factors, offsets and summary side by side, with 0 for the constant and NaN for the unknown."""
        raise NotImplementedError

    def describe(self, source: FactorModel, histories: Histories) -> tuple[Tensor, ...]:
        scaled = (self.measure(source, histories) - self.center) * self.scale
        return scaled.nan_to_num().split(self.sizes, 1)

    def item_table(self, source: FactorModel) -> Tensor:
        return self.table

    def _set_center(self, numbers: Tensor) -> None:
        self.center.copy_(numbers.nanmean(0).nan_to_num())
        _, offsets, _ = self.center.split(self.sizes)
        offsets[0] = -1  # which makes the constant 1

    def _set_edges(self, values: np.ndarray) -> None:
        """Bins of about equal counts; few distinct values get one each."""
        sample = values[:: 1 + len(values) // 100_000]
        tops = np.unique(sample[np.isfinite(sample)])
        if len(tops) > self.n_bins:
            tops = np.unique(np.nanquantile(sample, np.linspace(0, 1, self.n_bins + 1)[1:]))
        edges = torch.as_tensor(tops[:-1].astype(float))
        self.edges.fill_(np.inf)
        self.edges[: len(edges)] = edges

    def _histogram(self, interactions: Interactions, values: np.ndarray) -> np.ndarray:
        bins = bin_numbers(np.nextafter(self.edges.cpu().numpy(), np.inf), values)  # an edge is its bin's top
        cells = interactions.users.astype(np.int64) * self.n_bins + bins
        counts = np.bincount(cells, np.isfinite(values), interactions.shape[0] * self.n_bins)
        return counts.reshape(-1, self.n_bins)


class RatingFeatures(_ScaledFeatures):
    """Adds the user's generosity and spread of ratings, and how liked and known their items are."""

    n_bins, n_offsets, n_summary, n_item_biases = 8, 2, 11, 1
    usual: Tensor

    def __init__(self, source: FactorModel, length: int, above: float | None) -> None:
        super().__init__(source, length, above)
        self.register_buffer("usual", torch.zeros(3 + self.n_bins))

    def fit(self, source: FactorModel, histories: Histories) -> None:
        self._set_edges(histories.source.values)
        factors, bias = source.items()
        usual_square = source.item_counts @ factors.square().mean(1) / source.item_counts.sum()
        factor_scale = FACTOR_SIZE / usual_square.sqrt().clamp_min(SMALLEST_SPREAD)
        self.table.copy_(torch.cat([factors * factor_scale, bias], 1))
        self.usual.copy_(self._sums(source, histories.source).sum(0) / len(histories.source))
        numbers = self.measure(source, histories)
        self._set_center(numbers)
        spreads = numbers.std(0, correction=0)
        of_factors, of_offsets, _ = spreads.split(self.sizes)
        of_factors.fill_(of_factors.square().mean().sqrt())
        of_offsets[0] = 1
        self.scale.copy_(1 / spreads.clamp_min(SMALLEST_SPREAD))
        self.scale[: self.width] *= FACTOR_SIZE

    def _sums(self, source: FactorModel, interactions: Interactions) -> Tensor:
        biases = self.table[:, self.width].cpu().numpy()[interactions.items]
        counts = source.item_counts.cpu().numpy()[interactions.items]
        terms = interactions.values - biases, biases, np.log1p(counts)
        sums = [np.bincount(interactions.users, term, interactions.shape[0]) for term in terms]
        histogram = self._histogram(interactions, interactions.values)
        return torch.as_tensor(np.column_stack([*sums, histogram])).to(self.table)

    def measure(self, source: FactorModel, histories: Histories) -> Tensor:
        factors = source.fold_in(histories.source, histories.users).factors
        counts = torch.as_tensor(histories.source.counts).to(factors)[:, None]
        sums = self._sums(source, histories.source) + USER_BIAS_PENALTY * self.usual
        return torch.cat(
            [factors, torch.zeros_like(counts), sums / (counts + USER_BIAS_PENALTY), counts.log1p()], 1
        )


class RankingFeatures(_ScaledFeatures):
    """The direction of the user's factors, how active they are, and when they were."""

    n_bins, n_offsets, n_summary = 16, 1, 17

    def fit(self, source: FactorModel, histories: Histories) -> None:
        self._set_edges(np.zeros(1) if histories.source.times is None else histories.source.times)
        self.table.copy_(normalize(source.items().factors) * self.width**0.5)
        self._set_center(self.measure(source, histories))
        _, _, of_summary = self.scale.split(self.sizes)
        of_summary[0] = 0.1  # the log of the count

    def measure(self, source: FactorModel, histories: Histories) -> Tensor:
        interactions = histories.source
        direction = normalize(source.fold_in(interactions, histories.users).factors)
        times = np.full(len(interactions), np.nan) if interactions.times is None else interactions.times
        periods = self._histogram(interactions, times)
        n_dated = periods.sum(1, keepdims=True)
        periods = np.sqrt(periods / np.where(n_dated > 0, n_dated, np.nan))
        rest = np.column_stack([np.zeros(len(histories)), np.log1p(interactions.counts), periods])
        return torch.cat([direction, torch.as_tensor(rest).to(direction)], 1)
