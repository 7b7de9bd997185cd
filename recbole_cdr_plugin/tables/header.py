"""Where the table starts among the top rows, and what its columns are called."""

import re
from collections.abc import Sequence
from statistics import mode

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.phrases import WORDS, counted, listed, shown
from recbole_cdr_plugin.tables.columns import candidates, chosen_name, locate_fields, plain
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.reading import Reading

TOP_ROWS = 50
ID_NAME = re.compile(r".ids?$")  # unlike "Movie" or "ISBN", no likely value
TITLE_MARK = re.compile(r"[ #=]")
DIGIT = re.compile(r"\d")
CODE_OR_NUMBER = re.compile(r"\b[A-Z\d]{8,}\b(?<![A-Z]{8})|\d[\d.]*")  # B00X12AB9Z, not DOCUMENT
Rows = list[list[str]]


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Rows) -> int:
    return mode([len(row) for row in reversed(rows) if filled(row)] or [0])  # a title must not win a tie


def find_header(rows: Rows, reading: Reading, only_sure: bool = False) -> int | None:
    """Data can hold any word, so a row that names the ids must show more signs, and differ from those below.

    With `only_sure`, where a row stands is no sign unless it is the first.
    """
    for index, row in enumerate(rows):
        found = {field: candidates(row, field, reading) for field in reading.required}
        if not all(found.values()):
            continue
        places = [first for first, *_ in found.values()]
        above = list(filter(filled, rows[:index]))
        below = [other for other in rows[index + 1 :] if filled(other) and other != row]
        is_chosen = all(chosen_name(field, reading) for field in found)
        is_named = is_chosen or all(ID_NAME.search(plain(row[place])) for place in places)
        ids = [cell for other in below for place, cell in enumerate(other) if place in places]
        is_over_codes = bool(ids) and all(map(DIGIT.search, ids))
        if not above and (is_named or is_over_codes):
            return index
        is_widest = all(filled(other) < filled(row) for other in above)
        are_titles = all(is_widest or TITLE_MARK.search(other[0]) for other in above)
        is_below_title = are_titles and not any(filled(other[1:]) for other in above)
        signs = [is_named, len(places) > 1, filled(row) > 1 and (is_named or is_over_codes)]
        if any(signs) or not (only_sure and above):
            signs += [is_widest, is_below_title or not filled(rows[index - 1])]
        if sum(signs) >= 2 and not any(_shapes(row) & _shapes(other) for other in below):
            return index
    return None


def _shapes(row: list[str]) -> set[tuple[int, str]]:
    """The filled cells by position, with all numbers alike."""
    shapes = (CODE_OR_NUMBER.sub("0", cell.strip()) for cell in row)
    return {(place, shape) for place, shape in enumerate(shapes) if shape}


def find_layout(rows: Rows, reading: Reading, order: Sequence[str] = ()) -> tuple[list[str], int]:
    """The columns' names and the first row of data. `order` is what the format implies with no header."""
    label, width, given = reading.label, usual_width(rows), split_list(reading.options.columns)
    if not width:
        raise DataError(f"{label} is empty.")
    header = find_header(rows, reading)
    start = _count_titles(rows, reading) if header is None else header
    if n_titles := sum(filled(row) > 0 for row in rows[:start]):
        reading.notes.append(f"Passed over {counted(n_titles, reading.unit)} above the table.")
    if header is not None:
        for field in (*reading.required, *reading.optional):
            if candidates(given, field, reading) not in ([], candidates(rows[header], field, reading)):
                raise DataError(f"{label} has a header ({listed(rows[header])}) that --columns contradicts.")
        return rows[header], header + 1
    if len(given) > width:
        raise DataError(f"--columns names {len(given)} columns, but {label} has {width}. Check --separator.")
    names = given or list(order) or _name_bare_list(rows[start], reading)
    return ["" if name == "-" else name for name in names] + [""] * (width - len(names)), start


def _count_titles(rows: Rows, reading: Reading) -> int:
    """With no header, top rows of one cell are titles, unless that may be an id with no attributes."""
    least = min(usual_width(rows), 2)
    n_above = next((index for index, row in enumerate(rows) if filled(row) >= least), 0)
    data = rows[n_above]
    for index, row in enumerate(rows[:n_above]):
        text = "".join(row)
        is_like_id = not TITLE_MARK.search(text) and bool(DIGIT.search(text)) == bool(DIGIT.search(data[0]))
        if text and is_like_id and len(row) == len(data) and len(reading.required) == 1:
            return index
    return n_above


def _name_bare_list(row: list[str], reading: Reading) -> list[str]:
    """One column of ids needs no name. Any other table is refused, with the options that would do."""
    is_no_id = row[0].startswith("```") or any(candidates(row, field, reading) for field in WORDS)
    if len(row) == len(reading.required) == 1 and not is_no_id:
        reading.notes.append(f"There is no header, so {shown(row[0])} is taken as the first id.")
        return list(reading.required)
    orders = ([*ids, RATING, TIME][: len(row)] for ids in ((USER, ITEM), (ITEM, USER)))
    cure = " or ".join(f"--columns={','.join(order)}" for order in orders)
    if len(reading.required) == 1:
        cure = f"--columns={reading.required[0]},... or, if each whole line is one id, --separator=tab"
    advice = f" If that is data, give {cure}." if len(row) > 1 else " Or give --separator=CHARACTER."
    reading.names = row
    locate_fields(row, reading, advice)  # raises if the row lacks a name
    options = " ".join(f"--{WORDS[field]}_column=NAME" for field in reading.required)
    raise DataError(f"{reading.label} starts with {listed(row)}. For a header, give {options}.{advice}")
