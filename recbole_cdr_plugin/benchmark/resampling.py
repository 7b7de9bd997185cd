"""A paired bootstrap over users. A user's ratings are alike, so they are drawn together or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.benchmark.measures import from_sums

RESAMPLES = 1999
LEVEL = 0.95
ROUNDING = 1e-6  # predictions have 32 bits, so a smaller relative difference is none
DRAWS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Estimate:
    """A figure on the test users, and on each resample of them. Arithmetic keeps the resamples paired."""

    value: float
    resampled: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        differences = np.r_[self.value - other.value, self.resampled - other.resampled]
        differences[np.abs(differences) < ROUNDING * abs(self.value)] = 0
        return Estimate(float(differences[0]), differences[1:])

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return float(low), float(high)

    @property
    def p_value(self) -> float:
        """Two-sided, against 0: the level at which the interval would just reach it."""
        beyond = min(np.count_nonzero(self.resampled <= 0), np.count_nonzero(self.resampled >= 0))
        return min(1.0, 2 * (int(beyond) + 1) / (len(self.resampled) + 1))


def estimates(
    metric: str, sums: Sequence[np.ndarray], weights: np.ndarray, resamples: int = RESAMPLES
) -> list[Estimate]:
    """Each method's metric, averaged over its seeds. `sums` has a [seeds, users] matrix for each."""
    table, n_users = np.vstack([*sums, weights]).T.astype(float), len(weights)
    random, totals = np.random.RandomState(0), [table.sum(0, keepdims=True)]
    step = max(1, DRAWS_AT_ONCE // n_users)
    for first in range(0, resamples, step):
        drawn = random.randint(n_users, size=(min(step, resamples - first), n_users))
        totals.append(np.array([np.bincount(row, minlength=n_users) for row in drawn], float) @ table)
    total = np.concatenate(totals)
    figures = from_sums(metric, total[:, :-1], total[:, -1:])
    ends = np.cumsum([len(matrix) for matrix in sums])
    means = (seeds.mean(1) for seeds in np.split(figures, ends[:-1], axis=1))
    return [Estimate(float(mean[0]), mean[1:]) for mean in means]
