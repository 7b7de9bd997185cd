"""Saved models of earlier formats, brought to today's in memory. They give the answers that they gave."""

from typing import Any

import numpy as np

LARGEST_SECONDS = 1e11


def from_format_1(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    settings, sources = description["settings"], description["sources"]
    scales = np.array(
        [[source.pop("mean"), source.pop("spread")] for source in sources] or [[0, 1]], np.float32
    )
    if sources:  # their ratings were stored standardised
        ends = np.cumsum([len(arrays[f"shelf{number}.starts"]) for number in range(len(sources))])
        mean, spread = scales[np.searchsorted(ends, arrays["source.columns"], side="right")].T
        arrays["source.values"] = (arrays["source.values"] * spread + mean).round(4)
    description["has_ratings"] = True
    for name in ("starts", "columns", "values"):
        arrays[f"owned.{name}"] = arrays[f"target.{name}"]
    arrays["titles.text"], arrays["titles.starts"] = np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _times_in_seconds(arrays)
    if settings["model_family"] == "staged":
        threshold = next(iter((settings["threshold"] or {"": -np.inf}).values()))
        arrays["weights.least_relevant"] = np.array([-np.inf] * len(scales) + [threshold], np.float32)
        arrays["weights.source_scales"] = scales
        arrays["weights.transfer_share"] = np.ones((), np.float32)
        arrays["weights.list_weight"] = np.zeros((), np.float32)


def _times_in_seconds(arrays: dict[str, np.ndarray]) -> None:
    """Training kept an atomic file's milliseconds, where a history's become seconds."""
    for side in ("source", "target"):
        while np.nanmax(arrays.get(f"{side}.times", np.zeros(1)), initial=0) >= LARGEST_SECONDS:
            arrays[f"{side}.times"] = arrays[f"{side}.times"] / 1000
            if side == "source" and "weights.source.trust" in arrays and "weights.reader.edges" in arrays:
                arrays["weights.reader.edges"] = arrays["weights.reader.edges"] / 1000
