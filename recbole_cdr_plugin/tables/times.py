"""Times as Unix seconds. A time without a zone counts as UTC, so that every machine gives the same."""

import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import TIME
from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.values import as_numbers, as_text, matches, refuse_any

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
DAY_NUMBER = r"[1-7]\d{4}|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}"  # days since 1900 or 1970; yyyymmdd
ROUNDED_TIME = r"^\d[.,](\d\dE\+09|\d{2,5}E\+1\d)$"  # as spreadsheets write long numbers
NO_UNIX_TIME = "is no likely Unix time. Give --date_format=excel, a pattern such as %Y%m%d, or s to keep it."


def in_seconds(times: pa.Array) -> pa.Array:
    """Milliseconds, microseconds and nanoseconds between 1973 and 2286, told by their size, as seconds."""
    numbers = times.to_numpy(zero_copy_only=False)
    if not (abs(numbers) >= 1e11).any():
        return times
    seconds = numbers / np.array([*PER_SECOND.values()])[np.digitize(abs(numbers), [1e11, 1e14, 1e17])]
    return pa.array(np.where(abs(seconds) <= 1e10, seconds, numbers), from_pandas=True)


class TimeParser:
    """Keeps to what the first rows settle, so one file is never read in two ways."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.pattern, self.lowest = reading, reading.options.date_format, np.inf
        if self.pattern not in (None, *PER_SECOND, "excel") and "%" not in str(self.pattern):
            raise SettingsError("--date_format must be s, ms, us, ns, excel or a pattern like %d/%m/%Y.")

    def __call__(self, cells: pa.Array) -> pa.Array:
        if str(cells.type).startswith(("timestamp", "date", "duration")):
            return _seconds(cells)
        if "%" in (self.pattern or ""):
            return _parse_dates(as_text(cells), str(self.pattern))
        numbers = as_numbers(cells, self.reading.options.decimal)
        if self.pattern == "excel":
            return pc.round(pc.multiply(pc.subtract(numbers, 25569), 86400.0), 3)  # 1970 began on day 25569
        if self.pattern:
            return pc.divide(numbers, PER_SECOND[self.pattern])
        seconds = self._unix_times(numbers, as_text(cells[:1000]))
        if not seconds.null_count:
            return seconds
        return pc.coalesce(seconds, self._dates(pc.if_else(seconds.is_null(), as_text(cells), None)))

    def _unix_times(self, numbers: pa.Array, top: pa.Array) -> pa.Array:
        values = numbers.to_numpy(zero_copy_only=False)
        self.lowest = lowest = values.min(where=values > 0, initial=self.lowest)
        highest = values.max(where=values > 0, initial=0)
        # Positions pass through the day numbers too, but they start below them or go on above them.
        starts_as_day, ends_as_day = (re.fullmatch(DAY_NUMBER, f"{end:.0f}") for end in (lowest, highest))
        is_called_date = re.search("(?i)(?<!up)date", self.reading.names[self.reading.positions[TIME]])
        are_days = starts_as_day and (ends_as_day or lowest < 1e8 < highest)
        if are_days or (is_called_date and 1e4 < lowest < 1e8):
            refuse_any(pc.equal(numbers, lowest), NO_UNIX_TIME)
        refuse_any(matches(top, ROUNDED_TIME), "was rounded by a spreadsheet. Save it with all its digits.")
        seconds = in_seconds(numbers)
        if highest >= 1e11:
            refuse_any(pc.greater_equal(seconds, 1e11), NO_UNIX_TIME)
            self.reading.notes.append("Times in milliseconds or a finer unit became seconds.")
        return seconds

    def _dates(self, text: pa.Array) -> pa.Array:
        if matches(text, r"^\s*\d{4}-\d").true_count:
            text = pc.replace_substring_regex(text, r" ?(UTC|GMT)$", "")
            has_offset = matches(text, r":.*[-+Z]")  # pandas 2 would lend it to the next time without one
            parts = (pc.if_else(has_offset, text, None), pc.if_else(has_offset, None, text))
            return pc.coalesce(*(_parse_dates(part, "ISO8601") for part in parts))
        from pandas.tseries.api import guess_datetime_format as guess

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pandas warns whenever a date fits only the other order
            tops = [value.strip() for value in text.drop_null()[:20].to_pylist()]
            guesses = {guess(value[:100], dayfirst) or "" for value in tops for dayfirst in (True, False)}
        patterns = sorted(each for each in guesses if re.match("(?!%Y.%d).", each))  # never year, day, month
        readings = {pattern: _parse_dates(text, pattern) for pattern in patterns}
        fewest = min((times.null_count for times in readings.values()), default=None)
        fitting = [pattern for pattern, times in readings.items() if times.null_count == fewest]
        for other in fitting[1:]:
            cure = f"Give --date_format='{fitting[0]}' or --date_format='{other}'."
            differ = pc.not_equal(readings[fitting[0]], readings[other])
            refuse_any(differ, f"may be day or month first. {cure}")
        if len(fitting) == 1:
            self.pattern = fitting[0]
            self.reading.notes.append(f"Dates were read as {self.pattern}.")
        return readings[fitting[0]] if fitting else pa.nulls(len(text), pa.float64())


def _seconds(times: pa.Array) -> pa.Array:
    moments = times.to_numpy(zero_copy_only=False)
    spans = moments if moments.dtype.kind == "m" else moments.astype("M8[us]") - np.datetime64(0, "us")
    return pa.array(spans / np.timedelta64(1, "s"), from_pandas=True)


def _parse_dates(text: pa.Array, pattern: str) -> pa.Array:
    from pandas import to_datetime

    values = pc.utf8_trim_whitespace(text).to_numpy(zero_copy_only=False)
    try:
        return _seconds(pa.array(to_datetime(values, format=pattern, utc=True, errors="coerce")))
    except (ValueError, re.error) as error:
        raise SettingsError(f"--date_format={pattern} is no valid pattern: {error}.") from None
