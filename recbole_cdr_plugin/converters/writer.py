"""Tables into atomic files."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.files import replacing
from recbole_cdr_plugin.core.phrases import WORDS, counted, shown
from recbole_cdr_plugin.core.vocabulary import PADDING
from recbole_cdr_plugin.tables.fields import note_spaces
from recbole_cdr_plugin.tables.reading import Reading
from recbole_cdr_plugin.tables.values import may_hold

ROWS_PER_WRITE = 1 << 18
LEAST_WITH_EXPONENT = 1e10  # as Arrow writes floats
# What pandas, and so stock RecBole, reads as a missing value, even in quotes.
MISSING_WORDS = (
    *("NA", "N/A", "n/a", "<NA>", "#N/A", "#N/A N/A", "#NA", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)


@dataclass(frozen=True)
class AtomicTable:
    table: pa.Table
    types: Mapping[str, str]  # RecBole's, by field


def check_domain_name(name: str) -> None:
    if (
        not re.fullmatch(r'[^\x00-\x1f/\\:*?"<>|]+', name)
        or name != name.strip(" .")
        or len(name.encode()) > 200
    ):
        raise SettingsError(
            f"The domain {shown(name)} is no plain folder name. Use letters, digits, _ and -, as in 'books'."
        )


def check_ids(field: str, ids: pa.Array, reading: Reading) -> None:
    """Refuse those of the distinct `ids` that an atomic file cannot hold, and note the risky ones."""
    is_unfit = pc.equal(ids, PADDING)
    if may_hold(ids, b"\n\r\0"):
        is_unfit = pc.or_(is_unfit, pc.match_substring_regex(ids, r"[\n\r\x00]"))
    unfit = ids.filter(is_unfit)
    if len(unfit):
        first = unfit[0].as_py()
        cause = "it is RecBole's padding" if first == PADDING else "it has a line break or a NUL"
        raise DataError(
            f"{reading.label}: atomic files cannot hold the {WORDS[field]} id {shown(first)}: {cause}."
        )
    note_spaces(field, ids, reading)
    lost = ids.filter(pc.is_in(ids, pa.array(MISSING_WORDS)))
    if len(lost):
        reading.notes.append(
            f"Stock RecBole's own reader takes {counted(len(lost), f'{WORDS[field]} id')} for missing "
            f"({', '.join(lost.to_pylist())}) and drops those rows. This plugin keeps them."
        )


def write_atomic(files: Mapping[Path, AtomicTable]) -> None:
    """No file takes its place before all are written."""
    with ExitStack() as stack:
        for path, content in files.items():
            try:
                with open(stack.enter_context(replacing(path)), "wb") as file:
                    _write(file, content)
            except OSError as error:
                raise DataError(f"{path} cannot be written: {error.strerror}.") from None


def _write(file: BinaryIO, content: AtomicTable) -> None:
    header = "\t".join(f"{name}:{content.types[name]}" for name in content.table.column_names)
    file.write(header.encode() + b"\n")
    for batch in content.table.to_batches(ROWS_PER_WRITE):
        cells = [_as_cells(column) for column in batch.columns]
        lines = pc.binary_join_element_wise(*cells, "\t", null_handling="replace")
        if len(lines):
            file.write(_joined(lines, "\n").as_buffer())
            file.write(b"\n")


def _joined(text: pa.Array, separator: str) -> pa.Scalar:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), separator)[0]


def _as_cells(column: pa.Array) -> pa.Array:
    """Arrow's own CSV writer quotes all text or none; people and tools expect bare ids in atomic files."""
    if pa.types.is_floating(column.type):
        is_whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), LEAST_WITH_EXPONENT))
        numbers = column if is_whole.false_count else column.cast(pa.int64())  # the same digits, far sooner
        return numbers.cast(pa.string())
    text = column.cast(pa.string())
    if not may_hold(text, b'"\t'):
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '["\t]'), quoted, text)
