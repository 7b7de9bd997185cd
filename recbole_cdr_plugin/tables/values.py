"""Cells of any type as text, ids or numbers. A cell that will not do becomes null."""

from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.compute import match_substring_regex as matches

LIST_MARK = "\x1f"  # ends each value of a list that is held as text
LONGEST_NUMBER = 100
EXACT_FLOAT32, EXACT_FLOAT64 = 2.0**24, 2.0**53  # whole numbers from here up are rounded
ROUNDED_ID = r"^\s*-?\d([.,]\d+[eE]\+?|[eE]\+)\d+\s*$"  # 12e345 alone may be a hexadecimal id
DECIMAL_COMMA = r"^\s*[-+]?([\d.\pZ]*,\d+|\d+(\.\d{3}){2,})\s*$"
DECIMALS_OR_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$"


class AmbiguousCellError(Exception):
    """Holds the cell's index and the problem. Skipping such rows would drop good data."""


def refuse_any(is_doubtful: pa.Array, problem: str) -> None:
    if is_doubtful.true_count:
        raise AmbiguousCellError(pc.index(is_doubtful, True).as_py(), problem)


def cell_text(value: Any) -> str:
    """Whole numbers become their plain digits, or an exponent if they may have lost some."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < EXACT_FLOAT64 else f"{value:.16E}"
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        whole = Decimal(value).to_integral()
        if whole == value:
            return f"{whole:f}" if whole.adjusted() < LONGEST_NUMBER else f"{whole:.16E}"
    if isinstance(value, list | tuple):
        return "".join(cell_text(part) + LIST_MARK for part in value)
    if value is None or value != value:
        return ""
    return value.isoformat() if isinstance(value, date) else str(value)


def column_of(values: Any, is_json: bool = False) -> pa.Array:
    """A list or a Series with its own type where it has just one, and otherwise as text."""
    is_untyped = isinstance(values, list) or values.dtype == object
    kinds = set(map(type, values)) if is_untyped and not is_json else ()
    if not any(issubclass(kind, date | Decimal) for kind in kinds):  # Arrow would round all to the first
        with suppress(pa.ArrowException, OverflowError):
            column = pa.array(values, from_pandas=True)
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    values = values if isinstance(values, list) else values.to_numpy(object, na_value=None)
    return pa.array([cell_text(value) for value in values], pa.string())


def as_text(cells: pa.Array) -> pa.Array:
    if not str(cells.type).startswith(("double", "float", "half", "decimal", "extension")):
        with suppress(pa.ArrowNotImplementedError):
            return cells.cast(pa.string())
    return pa.array([cell_text(value) for value in cells.to_pylist()], pa.string())


def is_blank(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        return cells.is_null(nan_is_null=True)
    text = as_text(cells)
    return pc.or_(pc.equal(text, ""), pc.utf8_is_space(text)).fill_null(True)


def are_blank(columns: list[pa.Array]) -> pa.Array:
    return reduce(pc.and_, map(is_blank, columns))


def null_where(is_unusable: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(is_unusable, None, values) if is_unusable.true_count else values


def may_hold(text: pa.Array, marks: bytes) -> bool:
    """False if no cell has any of the `marks`, which is far quicker to tell than with a pattern."""
    characters = bytes(text.buffers()[2] or b"")
    return any(mark in characters for mark in marks)


def as_ids(cells: pa.Array, trim: bool) -> pa.Array:
    ids = pa.nulls(len(cells), pa.string()) if pa.types.is_nested(cells.type) else as_text(cells)
    if may_hold(ids, b"+.,"):
        refuse_any(matches(ids, ROUNDED_ID), "is a number that has lost digits. Store ids as text.")
    return null_where(is_blank(ids), pc.utf8_trim_whitespace(ids) if trim else ids)


def as_numbers(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Finite float64 values."""
    if str(cells.type).startswith(("int", "uint", "double", "float", "bool")):
        numbers = cells.cast(pa.float64(), safe=False)
    else:
        text = as_text(cells)
        is_too_long = pc.greater(pc.binary_length(text), LONGEST_NUMBER)
        numbers = _parse_numbers(null_where(is_too_long, text), decimal)
    return null_where(pc.invert(pc.is_finite(numbers)), numbers)


def _parse_numbers(text: pa.Array, decimal: str | None) -> pa.Array:
    if decimal in ("comma", ","):
        return _with_point(text, ",", ".")
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64())
    if decimal or not matches(text, DECIMAL_COMMA).true_count:
        return _with_point(text, ".", ",")
    cure = "Give --decimal=comma or --decimal=point."
    refuse_any(matches(text, DECIMALS_OR_THOUSANDS), f"may have a decimal or a thousands mark. {cure}")
    return pc.coalesce(_with_point(text, ".", ","), _with_point(text, ",", "."))


def _with_point(text: pa.Array, mark: str, thousands: str) -> pa.Array:
    gap = f"[{thousands} \xa0\u202f]"
    whole = rf"([1-9]\d{{0,2}}({gap}\d{{3}})+|\d+)"
    number = rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    text = pc.utf8_trim_whitespace(text)
    digits = pc.replace_substring_regex(pc.if_else(matches(text, number), text, None), gap, "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64())
