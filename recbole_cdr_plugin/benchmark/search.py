"""In a grid, a list where a model takes one value is a search, which validation decides."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any, get_args, get_origin

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.settings.models import ModelEntry
from recbole_cdr_plugin.settings.resolve import model_fields
from recbole_cdr_plugin.settings.stock import yaml_keys, yaml_list_keys

MOST_CANDIDATES = 1000


def searched(settings: Mapping[str, Any], entry: ModelEntry) -> dict[str, list[Any]]:
    """The models' keys that have a list of values. One that takes a list is searched by a list of lists."""
    fields = model_fields() | dict(entry.config.model_fields)
    of_recbole = yaml_keys("model/*") | {
        "epochs",
        "learning_rate",
        "train_batch_size",
        "weight_decay",
        "learner",
    }
    found = {}
    for key, values in settings.items():
        if isinstance(values, list | tuple) and values and (key in fields or key in of_recbole):
            takes_list = _takes_list(fields[key].annotation) if key in fields else key in yaml_list_keys()
            if not takes_list or isinstance(values[0], list):
                found[key] = list(values)
    return found


def _takes_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(_takes_list, get_args(annotation)))


def candidates(search: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    if prod(map(len, search.values())) > MOST_CANDIDATES:
        raise SettingsError(
            f"The search over {', '.join(search)} has more than {MOST_CANDIDATES:,} combinations."
        )
    return [dict(zip(search, values)) for values in product(*search.values())]
