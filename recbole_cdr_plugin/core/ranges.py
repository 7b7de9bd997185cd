"""Checks of numeric settings, made before torch can fail on them obscurely."""

from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError


def require_number(name: str, value: Any, low: float, high: float = inf, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and isfinite(value) and low <= value <= high):
        span = "" if low == -inf else f" of at least {low}" if high == inf else f" from {low} to {high}"
        raise SettingsError(f"{name} must be a {'whole ' * whole}number{span}, not {value!r}.")


def require_counts(least: int = 1, **settings: object) -> None:
    for name, value in settings.items():
        require_number(name, value, least, whole=True)


def require_amounts(most: float = inf, **settings: object) -> None:
    for name, value in settings.items():
        require_number(name, value, 0, most)
