"""`--drop`: rows that are left out for a cell's value, before anything in them is parsed."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.core.phrases import WORDS, shown
from recbole_cdr_plugin.tables.columns import plain
from recbole_cdr_plugin.tables.options import split_list
from recbole_cdr_plugin.tables.reading import Batches, ReadColumns, Reading
from recbole_cdr_plugin.tables.values import as_text


def parse_rules(given: str | Mapping[str, Any]) -> dict[str, list[str]]:
    """The values to drop by column, from a mapping or from text such as rating=0,-1,status=returned."""
    if isinstance(given, Mapping):
        return {
            str(column): split_list(values if isinstance(values, Sequence) else [values]) or [""]
            for column, values in given.items()
        }
    rules: dict[str, list[str]] = {}
    parts = split_list(str(given))
    if not parts or "=" not in parts[0]:
        raise SettingsError(f"--drop={given} must name a column and its values, as in --drop=rating=0,-1.")
    for part in parts:
        if "=" in part:
            column, _, part = part.partition("=")
        rules.setdefault(column.strip(), []).append(part)
    return rules


def without_dropped(read_columns: ReadColumns, rules: dict[str, list[str]], reading: Reading) -> ReadColumns:
    unwanted: dict[int, list[str]] = {}
    for column, values in rules.items():
        unwanted.setdefault(_position(column, reading), []).extend(values)

    def batches(positions: list[int]) -> Batches:
        wider = list(dict.fromkeys([*positions, *unwanted]))
        unseen = {(place, value) for place, values in unwanted.items() for value in values}
        for batch, numbers in read_columns(wider):
            cells = {place: _comparable(as_text(batch[wider.index(place)])) for place in unwanted}
            matches = {
                (place, value): pc.equal(cells[place], _comparable(pa.array([value]))[0])
                for place, values in unwanted.items()
                for value in values
            }
            unseen -= {rule for rule, found in matches.items() if found.true_count}
            is_kept = pc.invert(reduce(pc.or_, matches.values()))
            reading.dropped.update(by_value=is_kept.false_count)
            if is_kept.true_count:
                lines = np.asarray(numbers)[is_kept.to_numpy(zero_copy_only=False)].tolist()
                yield [batch[wider.index(place)].filter(is_kept) for place in positions], lines
        for place, value in sorted(unseen):
            reading.notes.append(f"--drop found no {shown(value)} in {shown(reading.names[place])}.")

    return batches


def _position(column: str, reading: Reading) -> int:
    """A column by the table's name for it, or by the field that it holds."""
    places = {
        plain(name): place for field, place in reading.positions.items() for name in (field, WORDS[field])
    }
    places |= {plain(name): place for place, name in enumerate(reading.names)}
    if plain(column) not in places:
        raise unknown("column in --drop", column, reading.names)
    return places[plain(column)]


def _comparable(text: pa.Array) -> pa.Array:
    """Case, spaces and a whole number's decimals make no difference."""
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(text.fill_null("")))
    return pc.replace_substring_regex(folded, r"^(-?\d+)[.,]0+$", r"\1")
