"""A table about items or users, ready for an `.item` or `.user` file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.converters.filters import latest_rows
from recbole_cdr_plugin.converters.gathering import numbers_of
from recbole_cdr_plugin.converters.report import Written
from recbole_cdr_plugin.converters.writer import MISSING_WORDS, AtomicTable
from recbole_cdr_plugin.core.atomic import ITEM, is_title
from recbole_cdr_plugin.core.errors import DataError, unknown
from recbole_cdr_plugin.core.phrases import counted, shown
from recbole_cdr_plugin.tables.columns import plain
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.values import LIST_MARK, AmbiguousCellError, as_numbers, is_blank

# Each field's type, and its names in the 2014, 2018 and 2023 metadata.
AMAZON_FIELDS = {
    "title": ("token", ["title"]),
    "categories": ("token_seq", ["categories", "category"]),
    "brand": ("token", ["store", "brand"]),
    "price": ("float", ["price"]),
}
# Amazon's metadata can go thousands of records without one of these.
SPARSE_AMAZON_KEYS = ("title", "brand", "price")
TOTALS = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
LABEL_NAME = re.compile(r"(^|_)(id|code|zip|zipcode|postcode|isbn|sku)$")


@dataclass(frozen=True)
class Attribute:
    name: str
    position: int
    kind: str | None  # None leaves it to the values


def choose_attributes(reading: Reading, wanted: list[str]) -> list[Attribute]:
    id_field, names = reading.required[0], reading.names
    is_amazon = reading.is_json and plain(names[reading.positions[id_field]]) in ("asin", "parentasin")
    if is_amazon and "asin" in names:
        names += [key for key in SPARSE_AMAZON_KEYS if key not in names]
    found = [
        Attribute(_field_name(_split_type(names[place])[0]), place, _split_type(names[place])[1])
        for place in reading.unused
    ]
    if wanted:
        found = [_named(found, *_split_type(name)) for name in wanted]
    elif is_amazon:
        found = _amazon_attributes(found)
    taken = [id_field, *(attribute.name for attribute in found)]
    if twice := [name for name in taken if taken.count(name) > 1]:
        raise DataError(f"{reading.label} has two columns called {twice[0]!r}. Rename one.")
    return _with_title(found) if id_field == ITEM else found


def _split_type(name: str) -> tuple[str, str | None]:
    """A name and its RecBole type, if it is written as in an atomic file's header."""
    typed = re.fullmatch(r"(.*):(token|float|token_seq|float_seq)", name.strip(" "))
    return (typed[1], typed[2]) if typed else (name, None)


def _field_name(column: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column).lower()
    return re.sub(r"\W+", "_", words).strip("_") or "field"


def _named(found: list[Attribute], name: str, kind: str | None) -> Attribute:
    for attribute in found:
        if plain(attribute.name) == plain(_field_name(name)):
            return replace(attribute, kind=kind or attribute.kind)
    raise unknown("column in --fields", name, [attribute.name for attribute in found])


def _amazon_attributes(found: list[Attribute]) -> list[Attribute]:
    positions = {attribute.name: attribute.position for attribute in found}
    return [
        Attribute(field, positions[present[0]], kind)
        for field, (kind, names) in AMAZON_FIELDS.items()
        if (present := [name for name in names if name in positions])
    ]


def _with_title(found: list[Attribute]) -> list[Attribute]:
    titles = [each for each in found if is_title(each.name) or each.name in ("item_name", "product_name")]
    title = min(titles, key=lambda attribute: attribute.name != "title", default=None)
    return [Attribute("title", each.position, "token") if each is title else each for each in found]


def prepare_attributes(
    table: pa.Table, path: Path, attributes: list[Attribute], reading: Reading
) -> tuple[AtomicTable, Written]:
    id_field = reading.required[0]
    last_id = table[id_field][-1].as_py()
    if TOTALS.fullmatch(last_id):
        raise DataError(f"{reading.label} ends in a row of totals, {shown(last_id)}. Delete that row.")
    kept = table.filter(latest_rows(numbers_of(table[id_field])))
    reading.dropped.update(repeated=len(table) - len(kept))
    columns, types = {id_field: kept[id_field]}, {id_field: "token"}
    for attribute in attributes:
        text = kept[str(attribute.position)].combine_chunks()
        if is_blank(text).false_count:
            kind = types[attribute.name] = attribute.kind or _infer_kind(attribute.name, text, reading)
            columns[attribute.name] = _values(attribute.name, kind, text, reading)
        else:
            reading.notes.append(f"Left out {attribute.name}, which is empty.")
    if len(columns) == 1:
        raise DataError(f"{reading.label} has no attributes beside its ids.")
    fields = "fields " + " ".join(f"{name}:{kind}" for name, kind in types.items())
    return AtomicTable(pa.table(columns), types), Written(path, len(kept), None, None, fields, path.exists())


def _present(text: pa.Array) -> pa.Array:
    return pc.invert(pc.or_(is_blank(text), pc.is_in(text, pa.array(MISSING_WORDS))))


def _infer_kind(name: str, text: pa.Array, reading: Reading) -> str:
    values = text.filter(_present(text))
    if is_title(name):
        return "token"
    if pc.match_substring_regex(values, rf"\d\.\d+{LIST_MARK}").true_count and _holds_only_numbers(values):
        return "float_seq"
    if pc.match_substring_regex(values, f"[|{LIST_MARK}]").true_count:
        return "token_seq"
    if LABEL_NAME.search(name) or pc.match_substring_regex(values, r"^0\d").true_count:
        return "token"
    return "float" if name == "price" or not _numbers(name, values, reading).null_count else "token"


def _holds_only_numbers(lists: pa.Array) -> bool:
    return not pc.match_substring_regex(lists, rf"^([-+]?\d[-+.\de]*{LIST_MARK})*$").false_count


def _values(name: str, kind: str, text: pa.Array, reading: Reading) -> pa.Array:
    if kind == "float":
        numbers = _numbers(name, text, reading)
        unread = text.filter(pc.and_(numbers.is_null(), _present(text)))
        if len(unread):
            example = shown(unread[0].as_py())
            reading.notes.append(
                f"Left {name} empty in {counted(len(unread), 'row')} with no number, such as {example}."
            )
        return numbers
    if kind.endswith("_seq"):
        return _sequences(text, distinct=kind == "token_seq")
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, rf"[\t\n\r\x00{LIST_MARK}]+", " "))


def _numbers(name: str, text: pa.Array, reading: Reading) -> pa.Array:
    if pc.string_is_ascii(text).false_count:
        text = pc.utf8_normalize(text, "NFKC")  # full-width digits
    # Amounts in dollars, as in Amazon's 2018 metadata, group their thousands with commas.
    in_dollars = pc.match_substring_regex(text, r"^\s*\$\d{1,3}(,\d{3})+(\.\d+)?\s*$")
    bare = pc.utf8_trim(pc.if_else(in_dollars, pc.replace_substring(text, ",", ""), text), "$€£¥ \xa0")
    try:
        return as_numbers(bare, reading.options.decimal)
    except AmbiguousCellError as doubt:
        index, problem = doubt.args
        raise DataError(f"{reading.label}: the {name} {shown(text[index])} {problem}") from None


def _sequences(text: pa.Array, distinct: bool) -> pa.Array:
    """RecBole splits on spaces, so those within a value become underscores."""
    marks = (mark for mark in (LIST_MARK, "|", ";", ",") if pc.match_substring(text, mark).true_count)
    mark = next(marks, None)
    rows = []
    for cell in text.to_pylist():
        values = ("_".join(value.replace("\0", " ").split()) for value in (cell or "").split(mark))
        rows.append(" ".join(filter(None, dict.fromkeys(values) if distinct else values)))
    return pa.array(rows, pa.string())
