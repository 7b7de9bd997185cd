"""A fitted model as named arrays, and back, without pickle."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

END = "\0"  # of each text in a tuple


def to_arrays(part: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """Every field of nested dataclasses, under its dotted name. A field that is None is left out."""
    arrays = {}
    for field in fields(part):
        name, value = prefix + field.name, getattr(part, field.name)
        if is_dataclass(value):
            arrays.update(to_arrays(value, f"{name}."))
        elif isinstance(value, tuple):
            arrays[name] = np.frombuffer("".join(text + END for text in value).encode(), np.uint8)
        elif value is not None:
            arrays[name] = np.asarray(value)
    return arrays


def from_arrays(kind: Any, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Any:
    """The inverse of `to_arrays`, for the dataclass `kind`."""
    hints = get_type_hints(kind)
    return kind(**{name: _read(hint, arrays, prefix + name) for name, hint in hints.items()})


def _read(hint: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if type(None) in get_args(hint):
        is_present = any(key == name or key.startswith(f"{name}.") for key in arrays)
        return _read(get_args(hint)[0], arrays, name) if is_present else None
    if is_dataclass(hint):
        return from_arrays(hint, arrays, f"{name}.")
    if get_origin(hint) is tuple:
        return tuple(arrays[name].tobytes().decode().split(END)[:-1])
    return arrays[name] if hint is np.ndarray else hint(arrays[name].item())
