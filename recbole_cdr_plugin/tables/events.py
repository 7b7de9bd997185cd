"""Kinds of events, such as views and purchases, and their weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import EVENT, RATING
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.phrases import listed
from recbole_cdr_plugin.tables.options import split_list

EXAMPLE = "view=1,cart=3,purchase=10"


def event_name(text: Any) -> str:
    return str(text).strip().lower()


def parse_event_weights(given: str | Mapping[Any, Any]) -> dict[str, float]:
    """From a mapping, or from text like EXAMPLE."""
    try:
        pairs = given.items() if isinstance(given, Mapping) else [p.rsplit("=", 1) for p in split_list(given)]
        weights = {event_name(name): float(np.float32(weight)) for name, weight in pairs}
        if weights and len(weights) == len(pairs) and all(0 < w < math.inf for w in weights.values()):
            return weights
    except (TypeError, ValueError):
        pass
    raise SettingsError(f"event_weights must give each event one weight above 0, as in {EXAMPLE}.")


def weights_of(events: pa.ChunkedArray, weights: Mapping[str, float], label: str) -> np.ndarray:
    """Each row's weight. An event that has none is refused."""
    encoded = pc.dictionary_encode(events).combine_chunks()
    names = [event_name(name) for name in encoded.dictionary.to_pylist()]
    if others := sorted(set(names) - weights.keys()):
        raise DataError(
            f"{label} has events without a weight: {listed(others)}. "
            f"event_weights needs one for each, as in {EXAMPLE}; `cdr convert --drop` leaves rows out."
        )
    return np.array([weights[name] for name in names])[encoded.indices.to_numpy()]


def with_weights(table: pa.Table, weights: Mapping[str, float], label: str) -> pa.Table:
    """With the events' weights as its ratings. Without an event column, each row counts in full."""
    if EVENT not in table.column_names:
        return table
    return table.append_column(RATING, pa.array(weights_of(table[EVENT], weights, label), pa.float64()))


def weights_in(events: pa.ChunkedArray, weights: pa.ChunkedArray, label: str) -> dict[str, float]:
    """The mapping that two columns spell out."""
    pairs = pa.table({"event": events, "weight": weights}).group_by(["event", "weight"]).aggregate([])
    distinct = {(event_name(pair["event"]), pair["weight"] or 0) for pair in pairs.to_pylist()}
    found = {name: float(np.float32(weight)) for name, weight in sorted(distinct)}
    if len(found) < len(distinct) or not all(0 < weight < math.inf for weight in found.values()):
        raise DataError(f"In {label}, each event must have one event_weight, above 0.")
    return found
