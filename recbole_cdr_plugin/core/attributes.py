"""Item or user attributes in the one form that models read: padded rows of value numbers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import is_title
from recbole_cdr_plugin.core.errors import unknown
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.tables.atomic import read_atomic, read_header

NUMERIC_BUCKETS = 16
MOST_VALUES_PER_ROW = 64


@dataclass(frozen=True)
class Attribute:
    name: str
    codes: np.ndarray  # [vocabulary size, most values in a row]; 0 means none
    size: int  # distinct values, plus one for 0


def placed(attributes: list[Attribute], first: int, n_rows: int) -> list[Attribute]:
    """The same attributes in a longer table, where their rows start at `first`."""
    return [
        replace(a, codes=np.pad(a.codes, ((first, n_rows - first - len(a.codes)), (0, 0))))
        for a in attributes
    ]


def read_attributes(
    path: Path, id_field: str, vocabulary: Vocabulary, fields: list[str] | None = None
) -> list[Attribute]:
    """The named fields of an `.item` or `.user` file; by default all but titles and float sequences."""
    header = read_header(path)
    usable = [name for name, kind in header.items() if name != id_field and kind != "float_seq"]
    for name in fields or []:
        if name not in usable:
            raise unknown(f"attribute of {path.name}", name, usable)
    fields = [name for name in usable if not is_title(name)] if fields is None else fields
    owners, table = rows_of_known_ids(path, id_field, vocabulary, fields)
    return [
        _encode(name, header[name], table[name].combine_chunks(), owners, len(vocabulary)) for name in fields
    ]


def rows_of_known_ids(
    path: Path, id_field: str, vocabulary: Vocabulary, fields: list[str]
) -> tuple[np.ndarray, pa.Table]:
    """Each known id's number and its first row, which is the one RecBole keeps."""
    table = read_atomic(path, [id_field, *fields])
    if id_field not in table.column_names:
        raise unknown(f"field of {path.name}", id_field, read_header(path))
    owners, first = np.unique(vocabulary.encode(table[id_field]), return_index=True)
    return owners[owners > 0], table.take(first[owners > 0])


def _encode(name: str, kind: str, column: pa.Array, owners: np.ndarray, n_rows: int) -> Attribute:
    if kind == "float":
        column = _quantile_buckets(column)
    rows = np.arange(len(column))
    if kind == "token_seq":
        lists = pc.split_pattern(column, " ")
        rows, column = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
    present = pc.not_equal(column, "").to_numpy(zero_copy_only=False)
    values = Vocabulary.sorted(column.filter(present))
    pairs = np.unique(rows[present] * len(values) + values.encode(column.filter(present)))
    rows, numbers = np.divmod(pairs, len(values))
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = slots < MOST_VALUES_PER_ROW
    codes = np.zeros((n_rows, slots[kept].max(initial=0) + 1), np.int64)
    codes[owners[rows[kept]], slots[kept]] = numbers[kept]
    return Attribute(name, codes, len(values))


def _quantile_buckets(column: pa.Array) -> pa.Array:
    """Ranks make a price or a year usable whatever its unit and however long its tail."""
    numbers = column.to_numpy(zero_copy_only=False)
    present = np.isfinite(numbers)
    shares = np.linspace(0, 1, NUMERIC_BUCKETS + 1)[:-1]
    edges = np.quantile(numbers[present], shares) if present.any() else shares
    return pa.array(np.where(present, np.searchsorted(edges, numbers, side="right").astype(str), ""))
