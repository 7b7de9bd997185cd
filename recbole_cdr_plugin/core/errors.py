"""Errors that the user can mend. The command line prints them as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CdrError(ValueError):
    """Base of every error that names a cause and a cure."""


class SettingsError(CdrError):
    """A key, a value or a combination of them is wrong."""


class DataError(CdrError):
    """An input file is missing, malformed or ambiguous."""


class TrainingError(CdrError):
    """Training produced no usable model."""


class SavedModelError(CdrError):
    """A run's folder is incomplete, altered or of a newer format."""


def unknown(kind: str, given: object, known: Iterable[str]) -> SettingsError:
    """The error for a misspelt name, with the nearest known one."""
    names = {name.lower(): name for name in sorted(known)}
    nearest = get_close_matches(str(given).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
    choices = f" Choose from: {', '.join(names.values())}." if 0 < len(names) <= 12 else ""
    return SettingsError(f"Unknown {kind} '{given}'.{hint}{choices}")
