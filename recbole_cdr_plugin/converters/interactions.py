"""One domain's ratings or events, ready for its `.inter` file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.converters.filters import core_rows, latest_rows
from recbole_cdr_plugin.converters.gathering import numbers_of
from recbole_cdr_plugin.converters.report import Written
from recbole_cdr_plugin.converters.writer import AtomicTable
from recbole_cdr_plugin.core.atomic import FIELD_TYPES, ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.reading import Reading


def prepare_interactions(
    table: pa.Table, path: Path, least_rows: tuple[int, int], reading: Reading
) -> tuple[AtomicTable, Written]:
    users, items = numbers_of(table[USER]), numbers_of(table[ITEM])
    times = table[TIME] if TIME in table.column_names else None
    latest = latest_rows(users.astype(np.int64) * (int(items.max()) + 1) + items, times)
    kept = core_rows(users, items, latest, least_rows)
    n_latest, n_kept = int(latest.sum()), int(kept.sum())
    if not n_kept:
        raise DataError(f"--k_core leaves no rows for {path.name}. Give a smaller one.")
    reading.dropped.update(repeated=len(table) - n_latest, k_core=n_latest - n_kept)
    n_users, n_items = (int(np.count_nonzero(np.bincount(numbers[kept]))) for numbers in (users, items))
    if n_kept < len(table):
        table = table.filter(kept)
    scale = ""
    if RATING in table.column_names:
        scale = "ratings from {min:g} to {max:g}".format(**pc.min_max(table[RATING]).as_py())
    return AtomicTable(table, FIELD_TYPES), Written(path, n_kept, n_users, n_items, scale, path.exists())
