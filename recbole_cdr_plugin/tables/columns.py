"""Which row is the header, and which column holds which field."""

import re
from collections.abc import Sequence
from statistics import mode

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.phrases import WORDS, counted, listed, shown
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.reading import Reading

USUAL_NAMES = {  # in groups, surest first; two columns from one group are a tie that only the user can break
    USER: "userid userids; reviewerid uid customerid visitorid memberid clientid buyerid accountid; "
    "user users customer reviewer username",
    ITEM: "itemid itemids; parentasin; asin iid productid movieid bookid musicid songid trackid videoid "
    "gameid articleid businessid; sku isbn; item items product movie book",
    RATING: "rating; ratings overall y stars starrating bookrating userrating rate; score",
    TIME: "timestamp; unixreviewtime unixtime datetime eventtime createdat ratedat ts; "
    "time date reviewtime reviewdate ratingdate",
}
TOP_ROWS = 50


def plain(name: str) -> str:
    return re.sub(r"[ \n\xa0\ufeff_.-]|:(token|float)(_seq)? *$", "", name).casefold()


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def chosen_name(field: str, reading: Reading) -> str | None:
    name = getattr(reading.options, f"{WORDS[field]}_column", None)
    return None if name is None else str(name)


def candidates(names: list[str], field: str, reading: Reading) -> list[int]:
    if (chosen := chosen_name(field, reading)) in names:
        return [place for place, name in enumerate(names) if name == chosen]
    usual = USUAL_NAMES.get(field, field) + ("; id ids" if list(reading.required) == [field] else "")
    groups = map(str.split, usual.split(";")) if chosen is None else [[plain(chosen)]]
    found = ([place for place, name in enumerate(names) if plain(name) in group] for group in groups)
    return next(filter(None, found), [])


def select_columns(names: list[str], reading: Reading, advice: str = "") -> list[int]:
    """Record where each field is, and return the positions to read: the fields', then any others."""
    reading.names, fields = names, [*reading.required, *reading.optional]
    chosen = [field for field in fields if (chosen_name(field, reading) or "none").lower() != "none"]
    needed = [*reading.required, *chosen]
    owners: dict[int, str] = {}
    for field in dict.fromkeys([*needed, *fields]):  # a needed field has the first claim to a column
        word, found = WORDS[field], candidates(names, field, reading)
        cure = f"Name it with --{word}_column=NAME.{advice}"
        if len(found) > 1:
            rivals = listed([names[place] for place in found])
            raise DataError(f"{reading.label} has several columns that may be the {word}: {rivals}. {cure}")
        if field in needed and not found:
            sought = f"column {shown(chosen_name(field, reading))}" if field in chosen else f"{word} column"
            raise DataError(f"{reading.label} has no {sought} among {listed(names)}. {cure}")
        owner = owners.setdefault(found[0], field) if found else field
        if owner != field and field in needed:
            raise SettingsError(f"One column cannot be both the {WORDS[owner]} and the {word}. {cure}")
    reading.positions = {field: place for field in fields for place in owners if owners[place] == field}
    reading.selected = [*reading.positions.values(), *reading.select_others()]
    return reading.selected


def find_header(rows: list[list[str]], reading: Reading) -> int | None:
    """Data can hold any word, so a row must also stand where a header does, and differ from those below."""
    for index, row in enumerate(rows):
        found = {field: candidates(row, field, reading) for field in reading.required}
        if not all(found.values()):
            continue
        above = list(filter(filled, rows[:index]))
        is_named = all(chosen_name(f, reading) or re.search(".ids?$", plain(row[found[f][0]])) for f in found)
        is_widest = all(filled(other) < filled(row) for other in above)
        is_worded = all(re.search("[ #=]", other[0]) for other in above)  # tells a title above one column
        is_below_title = (is_widest or is_worded) and not any(filled(other[1:]) for other in above)
        is_apart = is_below_title or not filled(rows[index - 1])
        below = (other for other in rows[index + 1 :] if other != row)
        is_data = (above or not is_named) and any(_shapes(row) & _shapes(other) for other in below)
        if sum([is_named or len(found) > 1, is_widest, is_apart]) >= 2 and not is_data:
            return index
    return None


def _shapes(row: list[str]) -> set[tuple[int, str]]:
    """The filled cells by position, with all numbers alike."""
    shapes = (re.sub(r"\b[A-Z\d]{8,}\b(?<![A-Z]{8})|\d[\d.]*", "0", cell[:100].strip()) for cell in row)
    return {(place, shape) for place, shape in enumerate(shapes) if shape}


def usual_width(rows: list[list[str]]) -> int:
    return mode([len(row) for row in reversed(rows) if filled(row)] or [0])  # a title must not win a tie


def find_layout(rows: list[list[str]], reading: Reading, order: Sequence[str] = ()) -> tuple[list[str], int]:
    """The columns' names and the first row of data. `order` is what the format implies with no header."""
    label, width, given = reading.label, usual_width(rows), split_list(reading.options.columns)
    if not width:
        raise DataError(f"{label} is empty.")
    if (header := find_header(rows, reading)) is not None:
        for field in (*reading.required, *reading.optional):
            if candidates(given, field, reading) not in ([], candidates(rows[header], field, reading)):
                raise DataError(f"{label} has a header ({listed(rows[header])}) that --columns contradicts.")
        if n_titles := sum(filled(title) > 0 for title in rows[:header]):
            reading.notes.append(f"Passed over {counted(n_titles, reading.unit)} above the table.")
        return rows[header], header + 1
    if len(given) > width:
        raise DataError(f"--columns names {len(given)} columns, but {label} has {width}. Check --separator.")
    row = next((row for row in rows if len(row) == width and filled(row) >= min(width, 2)), rows[0])
    names = given or list(order) or _name_bare_list(row, reading)
    return ["" if name == "-" else name for name in names] + [""] * (width - len(names)), 0


def _name_bare_list(row: list[str], reading: Reading) -> list[str]:
    is_no_id = row[0].startswith("```") or any(candidates(row, field, reading) for field in WORDS)
    if len(row) == len(reading.required) == 1 and not is_no_id:
        reading.notes.append(f"There is no header, so {shown(row[0])} is taken as the first id.")
        return list(reading.required)
    orders = ([*ids, RATING, TIME][: len(row)] for ids in ((USER, ITEM), (ITEM, USER)))
    cure = " or ".join(f"--columns={','.join(order)}" for order in orders)
    if len(reading.required) == 1:
        cure = f"--columns={reading.required[0]},... or, if each whole line is one id, --separator=tab"
    advice = f" If that is data, give {cure}." if len(row) > 1 else " Or give --separator=CHARACTER."
    select_columns(row, reading, advice)  # raises if the row lacks a name
    options = " ".join(f"--{WORDS[field]}_column=NAME" for field in reading.required)
    raise DataError(f"{reading.label} starts with {listed(row)}. For a header, give {options}.{advice}")
