"""Times as Unix seconds. A time without a zone counts as UTC, so that every machine gives the same."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import TIME
from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.phrases import shown
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.values import LONGEST_NUMBER, as_numbers, as_text, matches, refuse_any

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
FIRST_SECOND, LAST_SECOND = 1e8, 1e10  # of likely Unix times: 1973 to 2286
FIRST_MILLISECOND = FIRST_SECOND * PER_SECOND["ms"]
EXCEL_DAY_OF_1970, SECONDS_PER_DAY = 25569, 86400.0
LAST_YEAR = 9999
TOP_NUMBERS, TOP_DATES = 1000, 20  # how many cells show the way that a column is written
DAY_COUNT = r"[1-7]\d{4}"  # since 1900 or 1970
COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}"  # yyyymmdd, and perhaps hhmmss
DAY_NUMBER = re.compile(f"{DAY_COUNT}|{COMPACT_DATE}")
DATE_NAME = re.compile(r"(?<!up)date", re.IGNORECASE)
ROUNDED_TIME = r"^\d[.,](\d\dE\+09|\d{2,5}E\+1\d)$"  # as spreadsheets write long numbers
ISO_DATE, UTC_NAME, OFFSET = r"^\s*\d{4}-\d", r" ?(UTC|GMT)$", r":.*[-+Z]"
YEAR_THEN_DAY = re.compile(r"%Y.%d")  # pandas guesses it, but nobody writes it
NO_UNIX_TIME = "is no likely Unix time. Give --date_format=excel, a pattern such as %Y%m%d, or s to keep it."


def in_seconds(times: pa.Array) -> pa.Array:
    """Milliseconds, microseconds and nanoseconds, told by their size, as seconds. Other numbers stay."""
    seconds = times
    for unit in ("ms", "us", "ns"):
        if not pc.greater_equal(pc.abs(seconds), FIRST_MILLISECOND).true_count:
            break
        scaled = pc.divide(times, PER_SECOND[unit])
        size = pc.abs(scaled)
        fits = pc.and_(pc.greater_equal(size, FIRST_SECOND), pc.less_equal(size, LAST_SECOND))
        seconds = pc.if_else(fits, scaled, seconds)
    return seconds


class TimeParser:
    """Keeps to what the first rows settle, so one file is never read in two ways."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.pattern = reading, reading.options.date_format
        self.lowest, self.highest = np.inf, 0.0  # of the positive numbers
        self.lowest_cell = 0, ""  # its line and its text
        if self.pattern not in (None, *PER_SECOND, "excel") and "%" not in str(self.pattern):
            raise SettingsError("--date_format must be s, ms, us, ns, excel or a pattern like %d/%m/%Y.")

    def parse(self, cells: pa.Array, lines: Sequence[int]) -> pa.Array:
        if str(cells.type).startswith(("timestamp", "date", "duration")):
            return _seconds(cells)
        if "%" in (self.pattern or ""):
            return _parse_dates(as_text(cells), str(self.pattern))
        top = as_text(cells[:TOP_NUMBERS])
        if not self.pattern and matches(top, ISO_DATE).true_count:
            text = as_text(cells)
            if not matches(text, ISO_DATE).false_count:  # failing to read them as numbers is slow
                return self._dates(text)
        numbers = as_numbers(cells, self.reading.options.decimal)
        if self.pattern == "excel":
            return pc.round(pc.multiply(pc.subtract(numbers, EXCEL_DAY_OF_1970), SECONDS_PER_DAY), ndigits=3)
        if self.pattern:
            return pc.divide(numbers, PER_SECOND[self.pattern])
        refuse_any(matches(top, ROUNDED_TIME), "was rounded by a spreadsheet. Save it with all its digits.")
        seconds = self._unix_times(numbers, cells, lines)
        if not seconds.null_count:
            return seconds
        return pc.coalesce(seconds, self._dates(pc.if_else(seconds.is_null(), as_text(cells), None)))

    def refuse_day_numbers(self) -> None:
        """Only the whole column tells: positions pass through the day numbers, but start or end elsewhere."""
        starts_as_day = DAY_NUMBER.fullmatch(f"{self.lowest:.0f}")
        ends_as_day = DAY_NUMBER.fullmatch(f"{self.highest:.0f}")
        has_unix_times = self.lowest < FIRST_SECOND < self.highest
        is_called_date = DATE_NAME.search(self.reading.names[self.reading.positions[TIME]])
        is_small_date = is_called_date and LAST_YEAR < self.lowest < FIRST_SECOND
        if is_small_date or (starts_as_day and (ends_as_day or has_unix_times)):
            line, text = self.lowest_cell
            raise self.reading.error(line, f"the time {text} {NO_UNIX_TIME}")

    def _unix_times(self, numbers: pa.Array, cells: pa.Array, lines: Sequence[int]) -> pa.Array:
        values = numbers.to_numpy(zero_copy_only=False)
        positive = values[values > 0]
        if positive.min(initial=np.inf) < self.lowest:
            self.lowest = positive.min()
            index = int(np.argmax(values == self.lowest))
            self.lowest_cell = lines[index], shown(cells[index])
        self.highest = positive.max(initial=self.highest)
        seconds = in_seconds(numbers)
        if self.highest >= FIRST_MILLISECOND:
            refuse_any(pc.greater_equal(seconds, FIRST_MILLISECOND), NO_UNIX_TIME)
            self.reading.notes.append("Times in milliseconds or a finer unit became seconds.")
        return seconds

    def _dates(self, text: pa.Array) -> pa.Array:
        if matches(text, ISO_DATE).true_count:
            text = pc.replace_substring_regex(text, UTC_NAME, "")
            has_offset = matches(text, OFFSET)  # pandas 2 would lend it to the next time without one
            parts = (pc.if_else(has_offset, text, None), pc.if_else(has_offset, None, text))
            return pc.coalesce(*(_parse_dates(part, "ISO8601") for part in parts))
        readings = {pattern: _parse_dates(text, pattern) for pattern in _guess_patterns(text)}
        if not readings:
            return pa.nulls(len(text), pa.float64())
        fewest = min(times.null_count for times in readings.values())
        best, *rivals = [pattern for pattern, times in readings.items() if times.null_count == fewest]
        for rival in rivals:
            cure = f"Give --date_format='{best}' or --date_format='{rival}'."
            refuse_any(pc.not_equal(readings[best], readings[rival]), f"may be day or month first. {cure}")
        if not rivals:
            self.pattern = best
            self.reading.notes.append(f"Dates were read as {best}.")
        return readings[best]


def _guess_patterns(text: pa.Array) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    tops = [value.strip()[:LONGEST_NUMBER] for value in text.drop_null()[:TOP_DATES].to_pylist()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns whenever a date fits only the other order
        guesses = {guess_datetime_format(value, dayfirst) for value in tops for dayfirst in (True, False)}
    return sorted(guess for guess in guesses if guess and not YEAR_THEN_DAY.match(guess))


def _seconds(times: pa.Array) -> pa.Array:
    moments = times.to_numpy(zero_copy_only=False)
    spans = moments if pa.types.is_duration(times.type) else moments.astype("M8[us]") - np.datetime64(0, "us")
    return pa.array(spans / np.timedelta64(1, "s"), from_pandas=True)


def _parse_dates(text: pa.Array, pattern: str) -> pa.Array:
    from pandas import to_datetime

    values = pc.utf8_trim_whitespace(text).to_numpy(zero_copy_only=False)
    try:
        return _seconds(pa.array(to_datetime(values, format=pattern, utc=True, errors="coerce")))
    except (ValueError, re.error) as error:
        raise SettingsError(f"--date_format={pattern} is no valid pattern: {error}.") from None
