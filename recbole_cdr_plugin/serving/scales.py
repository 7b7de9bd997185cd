"""Whether a history's ratings and times are of the kind that the model was trained on."""

from functools import cached_property

import numpy as np

from recbole_cdr_plugin.core.atomic import FIRST_UNIX_TIME
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.interactions import Interactions

MOST_STEPS = 25  # more distinct values than this are amounts, which have no top
UNLIKELY = 1e-6


class TrainedOn:
    """One domain's training interactions, as the measure of a history's."""

    def __init__(self, name: str, interactions: Interactions) -> None:
        self.name, self.interactions = name, interactions

    @cached_property
    def _steps(self) -> np.ndarray:
        return np.unique(self.interactions.values)

    @cached_property
    def _highest_of_users(self) -> np.ndarray:
        return np.maximum.reduceat(
            self.interactions.values, self.interactions.starts[:-1][self.interactions.counts > 0]
        )

    @cached_property
    def has_unix_times(self) -> bool | None:
        """None if it has no times."""
        times = self.interactions.times
        return None if times is None or np.isnan(times).all() else bool(np.nanmax(times) >= FIRST_UNIX_TIME)

    def prepare(self) -> None:
        """Work out now what the first history would wait for."""
        _ = self._steps, self.has_unix_times

    def check_ratings(self, users: np.ndarray, ratings: np.ndarray) -> None:
        if not len(ratings) or len(self._steps) == 1 or self._fits(users, ratings.astype(np.float32)):
            return
        raise DataError(
            f"The history's ratings run from {ratings.min():g} to {ratings.max():g}, and those that "
            f"{self.name} was trained on from {self._steps[0]:g} to {self._steps[-1]:g}. "
            "Put them on that scale."
        )

    def _fits(self, users: np.ndarray, ratings: np.ndarray) -> bool:
        low, high = self._steps[[0, -1]]
        margin = 0 if len(self._steps) <= MOST_STEPS else (high - low) / 4
        if ratings.min() < min(low - margin, 1) or ratings.max() > high + margin:
            return len(self._steps) > MOST_STEPS and self._is_long_tailed and ratings.min() >= min(low, 0)
        if ratings.max() > high / 2:
            return True
        # One user may dislike everything, but not all of many.
        as_harsh = np.count_nonzero(self._highest_of_users <= ratings.max())
        chance = max(0.05, as_harsh / len(self._highest_of_users))
        return chance ** len(np.unique(users)) > UNLIKELY

    @cached_property
    def _is_long_tailed(self) -> bool:
        """As play counts are, of which a new user may well have more than anyone before."""
        return bool(np.quantile(self.interactions.values, 0.9) < self._steps[-1] / 2)

    def check_times(self, times: np.ndarray) -> None:
        if len(times) and self.has_unix_times not in (None, times.max() >= FIRST_UNIX_TIME):
            kinds = ["positions or periods", "dates"]
            raise DataError(
                f"{self.name} was trained on times that are {kinds[bool(self.has_unix_times)]}, and the "
                f"history's are {kinds[not self.has_unix_times]}. Give the same kind, or --time_column=none."
            )
