"""Cells of any type as text, ids or numbers. A cell that will not do becomes null."""

from contextlib import suppress
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

LIST_MARK = "\x1f"  # ends each value of a list that is held as text
DECIMAL_COMMA = r"^[-+]?([\d.\pZ]*,\d+|\d+(\.\d{3}){2,})$"
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class AmbiguousCellError(Exception):
    """Skipping such rows would drop good data, so only an option can settle it."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def refuse_any(doubtful: pa.Array, problem: str) -> None:
    if doubtful.true_count:
        raise AmbiguousCellError(pc.index(doubtful, True).as_py(), problem)


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, list | tuple):
        return "".join(cell_text(part) + LIST_MARK for part in value)
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None or value != value else str(value)


def column_of(values: Any) -> pa.Array:
    """A list or a Series with its own type where it has just one, and otherwise as text."""
    # Arrow would cut datetimes down to the date that came before them.
    is_untyped = isinstance(values, list) or values.dtype == object
    if not (is_untyped and any(issubclass(kind, date) for kind in set(map(type, values)))):
        with suppress(pa.ArrowException, OverflowError):
            column = pa.array(values, from_pandas=True)
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if not isinstance(values, list):
        values = values.astype(object).where(values.notna(), None)
    return pa.array([cell_text(value) for value in values], pa.string())


def decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def is_numeric(cells: pa.Array) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)


def as_text(cells: pa.Array) -> pa.Array:
    """Whole numbers become their plain digits, also where a spreadsheet or pandas made them floats."""
    kind = cells.type
    if not (pa.types.is_floating(kind) or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)):
        with suppress(pa.ArrowNotImplementedError):
            return cells.cast(pa.string())
    return pa.array([cell_text(value) for value in cells.to_pylist()], pa.string())


def is_blank(cells: pa.Array) -> pa.Array:
    if is_numeric(cells):
        return cells.is_null(nan_is_null=True)
    text = as_text(cells)
    return pc.or_(pc.equal(text, ""), pc.utf8_is_space(text)).fill_null(True)


def null_where(unusable: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(unusable, pa.scalar(None, values.type), values) if unusable.true_count else values


def as_ids(cells: pa.Array, trim: bool) -> pa.Array:
    if pa.types.is_nested(cells.type):
        return pa.nulls(len(cells), pa.string())
    if pa.types.is_floating(cells.type):
        exact = 2.0**53 if cells.type == pa.float64() else 2.0**24
        rounded = pc.greater_equal(pc.abs(cells.cast(pa.float64())), exact)
        refuse_any(rounded, "is a float too long to have kept its digits. Store ids as text.")
    ids = as_text(cells)
    return null_where(is_blank(ids), pc.utf8_trim_whitespace(ids) if trim else ids)


def as_numbers(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Finite float64 values."""
    is_comma = decimal in ("comma", ",")
    if is_numeric(cells) or pa.types.is_boolean(cells.type) or pa.types.is_decimal(cells.type):
        numbers = cells.cast(pa.float64(), safe=False)
    else:
        text = as_text(cells)
        try:
            numbers = (_with_point(text, ",", ".") if is_comma else text).cast(pa.float64())
        except pa.ArrowInvalid:
            numbers = _untidy_numbers(pc.utf8_trim_whitespace(text), decimal, is_comma)
    return null_where(pc.invert(pc.is_finite(numbers)), numbers)


def _untidy_numbers(text: pa.Array, decimal: str | None, is_comma: bool) -> pa.Array:
    implies_comma = pc.match_substring_regex(text, DECIMAL_COMMA)
    if decimal is None and implies_comma.true_count:
        refuse_any(
            pc.match_substring_regex(text, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"),
            "may have a decimal mark or a thousands mark. Give --decimal=comma or --decimal=point.",
        )
    uses_comma = implies_comma if decimal is None else is_comma
    text = pc.if_else(uses_comma, _with_point(text, ",", "."), _with_point(text, ".", ","))
    return null_where(pc.invert(pc.match_substring_regex(text, NUMBER)), text).cast(pa.float64())


def _with_point(text: pa.Array, mark: str, thousands: str) -> pa.Array:
    """`thousands` counts only between groups of three digits; anywhere else it spoils the number."""
    gap = f"[{thousands} \xa0\u202f]"
    grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{mark}]\d*)?$")
    spoilt = pc.replace_substring(text, thousands, "?")
    return pc.replace_substring(
        pc.if_else(grouped, pc.replace_substring_regex(text, gap, ""), spoilt), mark, "."
    )
