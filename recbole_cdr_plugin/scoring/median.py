"""From a predicted mean to the likeliest median, which has the lower absolute error."""

import numpy as np

MOST_STEPS = 25


def fit_medians(training: np.ndarray, predicted: np.ndarray, ratings: np.ndarray) -> dict[str, np.ndarray]:
    """The scale's `steps`, and the `cuts` between them that err least on held-out predictions and ratings."""
    steps = np.unique(training)
    if len(steps) > MOST_STEPS:
        steps = np.unique(np.quantile(training, np.linspace(0, 1, MOST_STEPS)))
    cuts = (steps[:-1] + steps[1:]) / 2
    order = np.argsort(predicted, kind="stable")
    ordered = predicted[order]
    is_boundary = np.r_[True, np.diff(ordered) > 0, True]
    boundaries = np.r_[ordered[:1] - 1e-3, (ordered[:-1] + ordered[1:]) / 2, ordered[-1:] + 1e-3]
    for place, middle in enumerate(cuts.copy()) if len(ordered) else ():
        # Raising a cut past a prediction gains one if its rating is below the middle, and else loses one.
        gains = np.r_[0, np.where(ratings[order] > middle, -1, 1).cumsum()]
        best = boundaries[is_boundary & (gains == gains[is_boundary].max())]
        cuts[place] = best[np.argmin(np.abs(best - middle))]
    return {"steps": steps.astype(np.float32), "cuts": np.sort(cuts).astype(np.float32)}


def as_medians(predictions: np.ndarray, medians: dict[str, np.ndarray]) -> np.ndarray:
    """Unchanged if `medians` is empty."""
    return medians["steps"][np.searchsorted(medians["cuts"], predictions)] if medians else predictions
