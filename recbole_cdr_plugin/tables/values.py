"""Cells of any type as text, ids or numbers. A cell that will not do becomes null."""

from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.compute import match_substring_regex as matches

LIST_MARK = "\x1f"  # ends each value of a list that is held as text
LONGEST_NUMBER = 100
ROUNDED_ID = r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d+$"  # 12e345 alone may be a hexadecimal id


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
        return str(int(value)) if abs(value) < 2**53 else f"{value:.16E}"
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        whole = Decimal(value).to_integral()
        if whole == value:
            return f"{whole:f}" if whole.adjusted() < LONGEST_NUMBER else f"{whole:.16E}"
    if isinstance(value, list | tuple):
        return "".join(cell_text(part) + LIST_MARK for part in value)
    if value is None or value != value:
        return ""
    return value.isoformat() if isinstance(value, date) else str(value)


def column_of(values: Any) -> pa.Array:
    """A list or a Series with its own type where it has just one, and otherwise as text."""
    kinds = set(map(type, values)) if isinstance(values, list) or values.dtype == object else ()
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
    return pc.equal(pc.utf8_trim_whitespace(as_text(cells)), "").fill_null(True)


def null_where(is_unusable: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(is_unusable, None, values) if is_unusable.true_count else values


def as_ids(cells: pa.Array, trim: bool) -> pa.Array:
    ids = pa.nulls(len(cells), pa.string()) if pa.types.is_nested(cells.type) else as_text(cells)
    trimmed = pc.utf8_trim_whitespace(ids)
    characters = (trimmed.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if any(mark in characters for mark in b"+.,"):  # far quicker than the pattern
        refuse_any(matches(trimmed, ROUNDED_ID), "is a number that has lost digits. Store ids as text.")
    return null_where(pc.equal(trimmed, ""), trimmed if trim else ids)


def as_numbers(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Finite float64 values."""
    if str(cells.type).startswith(("int", "uint", "double", "float", "bool")):
        numbers = cells.cast(pa.float64(), safe=False)
    else:
        text = as_text(cells)
        numbers = _parse_numbers(
            null_where(pc.greater(pc.binary_length(text), LONGEST_NUMBER), text), decimal
        )
    return null_where(pc.invert(pc.is_finite(numbers)), numbers)


def _parse_numbers(text: pa.Array, decimal: str | None) -> pa.Array:
    if decimal in ("comma", ","):
        return _with_point(text, ",", ".")
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64())
    if decimal or not matches(text, r"^\s*[-+]?([\d.\pZ]*,\d+|\d+(\.\d{3}){2,})\s*$").true_count:
        return _with_point(text, ".", ",")
    is_unclear = matches(text, r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$")
    refuse_any(is_unclear, "may have a decimal or a thousands mark. Give --decimal=comma or --decimal=point.")
    return pc.coalesce(_with_point(text, ".", ","), _with_point(text, ",", "."))


def _with_point(text: pa.Array, mark: str, thousands: str) -> pa.Array:
    gap, text = f"[{thousands} \xa0\u202f]", pc.utf8_trim_whitespace(text)
    number = rf"^[-+]?(([1-9]\d{{0,2}}({gap}\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    digits = pc.replace_substring_regex(pc.if_else(matches(text, number), text, None), gap, "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64())
