"""What a domain's events weigh, and which of them make an item owned or a test's hit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from recbole_cdr_plugin.core.atomic import EVENT, EVENT_WEIGHT
from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.settings.run import DomainsConfig
from recbole_cdr_plugin.tables.events import event_name, weights_in

CHOICES = ("owned_events", "success_events")


class EventScale(NamedTuple):
    weights: dict[str, float]
    least_owned: float
    least_success: float


def event_scale(name: str, columns: Mapping[str, pa.Array], config: DomainsConfig) -> EventScale | None:
    if EVENT not in columns:
        return None
    weights = config.event_weights or weights_in(columns[EVENT], columns[EVENT_WEIGHT], name)
    return EventScale(weights, *(_least_weight(weights, key, getattr(config, key)) for key in CHOICES))


def _least_weight(weights: dict[str, float], key: str, chosen: list[str] | None) -> float:
    """A pair keeps only its strongest event, so a choice must have every event above its weakest."""
    names = weights.keys() & map(event_name, chosen or ())
    if not names:
        return max(weights.values())
    least = min(weights[name] for name in names)
    if left_out := sorted(name for name in weights.keys() - names if weights[name] >= least):
        raise SettingsError(f"{key} lacks '{left_out[0]}', which weighs as much as one that it has, or more.")
    return least


def check_event_settings(scales: Sequence[EventScale | None], config: DomainsConfig) -> None:
    known = {name for scale in scales if scale for name in scale.weights}
    for key in ("event_weights", *CHOICES):
        if getattr(config, key) and not known:
            raise SettingsError(f"{key} needs a domain with an `event` field and weights for it.")
    if config.success_events and not scales[-1]:
        raise SettingsError("success_events needs events in the target.")
    for key in CHOICES:
        if others := sorted(set(map(event_name, getattr(config, key) or ())) - known):
            raise unknown(f"event in {key}", others[0], sorted(known))
