"""Saved models of earlier formats, brought to today's in memory. They give the answers that they gave."""

import re
from typing import Any

import numpy as np

from recbole_cdr_plugin.serving.snapshot import Arrays

LARGEST_SECONDS = 1e11
NAMES_OF_FORMAT_1 = {
    r"^(user_vectors|item_vectors|user_basis)$": r"scorer.\1",
    r"^items\.": "items0.",
    r"\.columns$": ".items",
    r"^weights\.": "state.",
    r"^state\.scale$": "state.standardization.target",
    r"^state\.reader\.": "state.extractor.",
    r"^state\.bridge\.reach$": "state.bridge.network_scale",
    r"\.prior_rows$": ".prior_count",
    r"\.trust$": ".factor_weight",
}


def from_format_1(description: dict[str, Any], old: Arrays) -> tuple[dict[str, Any], Arrays]:
    arrays = {}
    for name, array in old.items():
        for pattern, replacement in NAMES_OF_FORMAT_1.items():
            name = re.sub(pattern, replacement, name)
        arrays[name] = array
    settings, sources = description["settings"], description.pop("sources")
    # Only the target had a threshold, and without one every row counted.
    least = next(iter((settings["threshold"] or {}).values()), None)
    target = {"name": settings.get("target_domain") or settings["dataset"], "least_relevant": least}
    description["domains"] = [target, *({"name": source["name"]} for source in sources)]
    arrays["owned.starts"], arrays["owned.items"] = arrays["target.starts"], arrays["target.items"]
    if limits := description.pop("rating_range"):
        arrays["scorer.rating_range"] = np.array(limits, np.float32)
    scales = _separate_sources(sources, arrays)
    _times_in_seconds(arrays)
    if settings["model_family"] == "staged":
        del arrays["state.is_published"], settings["reg_weight"]  # the weights hold the penalty
        arrays["state.standardization.sources"] = scales
        arrays["state.transfer_share"], arrays["state.list_weight"] = np.ones((), "f4"), np.zeros((), "f4")
    settings.setdefault("objective", "ranking")
    return description, arrays


def _separate_sources(sources: list[dict[str, Any]], arrays: Arrays) -> np.ndarray:
    """Their titles were in one table, and their ratings standardised. Returns each one's mean and spread."""
    text, starts = arrays.pop("source_titles.text"), arrays.pop("source_titles.starts")
    ends = [0]
    for number in range(len(sources)):
        for part in ("text", "starts"):
            arrays[f"items{number + 1}.{part}"] = arrays.pop(f"shelf{number}.{part}")
        ends.append(ends[-1] + len(arrays[f"items{number + 1}.starts"]))
        if len(starts) > 1:
            arrays[f"titles{number + 1}.text"] = text
            arrays[f"titles{number + 1}.starts"] = starts[ends[-2] : ends[-1]]
    scales = np.array([[source["mean"], source["spread"]] for source in sources] or [[0, 1]], np.float32)
    mean, spread = scales[np.searchsorted(ends[1:], arrays["source.items"], side="right")].T
    arrays["source.values"] = (arrays["source.values"] * spread + mean).round(4)
    return scales


def _times_in_seconds(arrays: Arrays) -> None:
    """Training kept an atomic file's milliseconds, where a history's become seconds."""
    has_periods = "state.source.factor_weight" in arrays
    for side in ("source", "target"):
        while np.nanmax(arrays.get(f"{side}.times", np.zeros(1)), initial=0) >= LARGEST_SECONDS:
            arrays[f"{side}.times"] = arrays[f"{side}.times"] / 1000
            if side == "source" and has_periods:
                arrays["state.extractor.edges"] = arrays["state.extractor.edges"] / 1000
