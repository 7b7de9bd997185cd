"""Times as Unix seconds. A time without a zone counts as UTC, so that every machine gives the same."""

import re
import warnings
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.tables.cells import (
    AmbiguousCellError,
    as_numbers,
    as_text,
    is_blank,
    is_numeric,
    refuse_any,
)
from recbole_cdr_plugin.tables.columns import plain
from recbole_cdr_plugin.tables.source import Reading

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
LARGEST_SECONDS = 1e11  # the year 5138 in seconds, but 1973 in milliseconds
FINER_UNITS = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
EXCEL_DAY_OF_1970 = 25569
VALUES_GUESSED_FROM = 20


class TimeParser:
    """Keeps to the date pattern that the first rows settle, so one file is never read in two ways."""

    def __init__(self, column: str, reading: Reading) -> None:
        self.reading = reading
        self.is_called_date = "date" in plain(column).replace("update", "")
        self.pattern = reading.options.date_format
        if (
            self.pattern is not None
            and "%" not in self.pattern
            and self.pattern not in (*PER_SECOND, "excel")
        ):
            raise SettingsError(
                f"--date_format={self.pattern} must be s, ms, us, ns, excel or a pattern like %d/%m/%Y."
            )

    def __call__(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return _seconds(cells)
        if pa.types.is_duration(cells.type):
            return pc.divide(
                cells.cast(pa.int64()).cast(pa.float64(), safe=False), PER_SECOND[cells.type.unit]
            )
        if self.pattern is not None and "%" in self.pattern:
            return _parse_dates(pc.utf8_trim_whitespace(as_text(cells)), self.pattern)
        numbers = as_numbers(cells, self.reading.options.decimal)
        if self.pattern == "excel":
            return pc.round(pc.multiply(pc.subtract(numbers, EXCEL_DAY_OF_1970), 86400.0), 3)
        if self.pattern is not None:
            return pc.divide(numbers, PER_SECOND[self.pattern])
        seconds = self._in_seconds(numbers)
        if not seconds.null_count or is_numeric(cells):
            return seconds
        is_text = pc.and_(seconds.is_null(), pc.invert(is_blank(cells)))
        text = pc.if_else(is_text, pc.utf8_trim_whitespace(as_text(cells)), None)
        return pc.coalesce(seconds, self._dates(text)) if is_text.true_count else seconds

    def _in_seconds(self, numbers: pa.Array) -> pa.Array:
        if self.is_called_date:
            refuse_any(
                pc.less(pc.abs(numbers), 1e8),
                "is too small for a Unix time. Give --date_format=excel for a spreadsheet's day numbers, "
                "a pattern such as --date_format=%Y%m%d, or --date_format=s to keep the numbers.",
            )
        seconds = numbers
        for unit, per_second in FINER_UNITS.items():
            is_finer = pc.greater_equal(pc.abs(seconds), LARGEST_SECONDS)
            if not is_finer.true_count:
                break
            seconds = pc.if_else(is_finer, pc.divide(numbers, per_second), seconds)
            if pc.and_(is_finer, pc.less(pc.abs(seconds), LARGEST_SECONDS)).true_count:
                self.reading.note(f"Times in {unit} became seconds.")
        refuse_any(
            pc.and_(pc.not_equal(seconds, numbers), pc.greater(seconds, 1e10)),
            "is no likely Unix time. Give a pattern such as --date_format=%Y%m%d%H%M%S, or --date_format=s.",
        )
        return seconds

    def _dates(self, text: pa.Array) -> pa.Array:
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                return _seconds(text.cast(kind))
        if pc.match_substring_regex(text, r"^\d{4}-\d").true_count:
            return _parse_mixed_iso(text)
        readings = {pattern: _parse_dates(text, pattern) for pattern in _guess_patterns(text)}
        if not readings:
            return pa.nulls(len(text), pa.float64())
        best, *others = sorted(readings, key=lambda pattern: readings[pattern].null_count)
        for other in others:
            differ = pc.not_equal(readings[best], readings[other])
            if readings[other].null_count == readings[best].null_count and differ.true_count:
                choice = f"Give --date_format='{best}' or --date_format='{other}'."
                raise AmbiguousCellError(
                    pc.index(differ, True).as_py(), f"may be day or month first. {choice}"
                )
        if not any(readings[other].equals(readings[best]) for other in others):
            self.pattern = best
            self.reading.note(f"Dates were read as {best}.")
        return readings[best]


def _seconds(times: pa.Array) -> pa.Array:
    micros = times.cast(pa.timestamp("us", getattr(times.type, "tz", None)), safe=False).cast(pa.int64())
    return pc.divide(micros.cast(pa.float64(), safe=False), 1e6)


def _guess_patterns(text: pa.Array) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    values = text.drop_null()[:VALUES_GUESSED_FROM].to_pylist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns whenever a date fits only the other order
        guesses = {
            guess_datetime_format(value, dayfirst=first) for value in values for first in (True, False)
        }
    # Nobody writes the day between the year and the month.
    return sorted(guess for guess in guesses if guess and not (guess[:2] == "%Y" and guess[3:5] == "%d"))


def _parse_mixed_iso(text: pa.Array) -> pa.Array:
    """In two parts, since pandas 2 gives a time without an offset that of the time before it."""
    text = pc.replace_substring_regex(text, r" ?(UTC|GMT)$", "")
    has_offset = pc.match_substring_regex(text, r":.*[-+Z]")
    parts = (pc.if_else(has_offset, text, None), pc.if_else(has_offset, None, text))
    return pc.coalesce(*(_parse_dates(part, "ISO8601") for part in parts))


def _parse_dates(text: pa.Array, pattern: str) -> pa.Array:
    import pandas as pd

    try:
        times = pd.to_datetime(text.to_pandas(), format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise SettingsError(f"--date_format={pattern} is no valid pattern: {error}.") from None
    return _seconds(pa.array(times))
