"""Checks of numeric settings, made before torch can fail on them obscurely."""

import math
from numbers import Integral, Real

from recbole_cdr_plugin.core.errors import SettingsError


def require_counts(least: int = 1, **settings: object) -> None:
    for name, value in settings.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise SettingsError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_amounts(below: float = math.inf, **settings: object) -> None:
    for name, value in settings.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below:
            limit = "" if below == math.inf else f" and below {below}"
            raise SettingsError(f"{name} must be a number of at least 0{limit}, not {value!r}.")
