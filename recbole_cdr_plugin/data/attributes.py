"""Item or user attributes in the one form that models read: padded rows of value numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import unknown
from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.files import AtomicFiles

NUMERIC_BUCKETS = 16
MOST_VALUES_PER_ROW = 64


def rows_of_known_ids(
    files: AtomicFiles, domain: str, kind: str, ids: Vocabulary, fields: list[str]
) -> tuple[np.ndarray, pa.Table]:
    """Each known id's number and its first row of the `.item` or `.user` file, as in RecBole."""
    path, id_field = files.path(domain, kind), getattr(files.config, f"{kind.upper()}_ID_FIELD")
    table = files.read(path, [id_field, *fields])
    if id_field not in table.column_names:
        raise unknown(f"field of {path.name}", id_field, files.header(path))
    numbers, first = np.unique(ids.encode(table[id_field]), return_index=True)
    return numbers[numbers > 0], table.take(first[numbers > 0])


def encode_attribute(name: str, kind: str, column: pa.Array, ids: np.ndarray, n_rows: int) -> Attribute:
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
    codes[ids[rows[kept]], slots[kept]] = numbers[kept]
    return Attribute(name, codes, len(values))


def _quantile_buckets(column: pa.Array) -> pa.Array:
    """Ranks make a price or a year usable whatever its unit and however long its tail."""
    numbers = column.to_numpy(zero_copy_only=False)
    present = np.isfinite(numbers)
    shares = np.linspace(0, 1, NUMERIC_BUCKETS + 1)[:-1]
    edges = np.quantile(numbers[present], shares) if present.any() else shares
    return pa.array(np.where(present, np.searchsorted(edges, numbers, side="right").astype(str), ""))
