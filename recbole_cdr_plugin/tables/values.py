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


class AmbiguousCellError(Exception):
    """Holds the cell's index and the problem. Skipping such rows would drop good data."""


def refuse_any(is_doubtful: pa.Array, problem: str) -> None:
    if is_doubtful.true_count:
        raise AmbiguousCellError(pc.index(is_doubtful, True).as_py(), problem)


def cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 2**53 else f"{value:.16E}"
    if isinstance(value, Decimal) and value.adjusted() < LONGEST_NUMBER and value == value.to_integral():
        return f"{value.to_integral():f}"
    if isinstance(value, list | tuple):
        return "".join(cell_text(part) + LIST_MARK for part in value)
    return (
        ""
        if value is None or value != value
        else value.isoformat()
        if isinstance(value, date)
        else str(value)
    )


def column_of(values: Any) -> pa.Array:
    """A list or a Series with its own type where it has just one, and otherwise as text."""
    kinds = set(map(type, values)) if getattr(values, "dtype", object) == "O" or type(values) is list else ()
    if not any(issubclass(kind, date | Decimal) for kind in kinds):  # Arrow would round all to the first
        with suppress(pa.ArrowException, OverflowError):
            return pa.chunked_array(pa.array(values, from_pandas=True)).combine_chunks()
    values = values if type(values) is list else values.to_numpy(object, na_value=None)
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
    is_rounded = matches(trimmed, r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d+$")
    refuse_any(is_rounded, "was stored as a number, which keeps only 15 digits or fewer. Store ids as text.")
    return null_where(pc.equal(trimmed, ""), trimmed if trim else ids)


def as_numbers(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Finite float64 values."""
    if not str(cells.type).startswith(("int", "uint", "double", "float", "bool")):
        text = null_where(pc.greater(pc.binary_length(cells := as_text(cells)), LONGEST_NUMBER), cells)
        try:
            cells = (_with_point(text, ",", ".") if decimal in ("comma", ",") else text).cast(pa.float64())
        except pa.ArrowInvalid:
            if decimal is None and matches(text, r"^\s*[-+]?([\d.\pZ]*,\d+|\d+(\.\d{3}){2,})\s*$").true_count:
                is_unclear = matches(text, r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$")
                refuse_any(
                    is_unclear, "may have a decimal or a thousands mark. Give --decimal=comma or point."
                )
            cells = pc.coalesce(_with_point(text, ".", ","), *[_with_point(text, ",", ".")] * (not decimal))
    numbers = cells.cast(pa.float64(), safe=False)
    return null_where(pc.invert(pc.is_finite(numbers)), numbers)


def _with_point(text: pa.Array, mark: str, thousands: str) -> pa.Array:
    gap, text = f"[{thousands} \xa0\u202f]", pc.utf8_trim_whitespace(text)
    number = rf"^[-+]?(([1-9]\d{{0,2}}({gap}\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    digits = pc.replace_substring_regex(pc.if_else(matches(text, number), text, None), gap, "")
    return pc.replace_substring(digits, mark, ".")
