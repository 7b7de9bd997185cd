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
from recbole_cdr_plugin.core.phrases import counted
from recbole_cdr_plugin.tables.reading import Reading


def prepare_interactions(
    table: pa.Table, path: Path, least_rows: tuple[int, int], reading: Reading
) -> tuple[AtomicTable, Written]:
    users, items = numbers_of(table[USER]), numbers_of(table[ITEM])
    times = table[TIME] if TIME in table.column_names else None
    pairs = users.astype(np.int64) * (int(items.max()) + 1) + items
    latest = latest_rows(pairs, times)
    in_core = core_rows(users, items, latest, least_rows)
    if not in_core.any():
        raise DataError(f"--k_core leaves no rows for {path.name}. Give a smaller one.")
    distinct, kept = latest, in_core
    if times is not None and not latest.all():
        distinct = _distinct_moments(pairs, times, latest)
        kept = distinct if in_core.sum() == latest.sum() else distinct & np.isin(pairs, pairs[in_core])
    n_distinct, n_kept = int(distinct.sum()), int(kept.sum())
    reading.dropped.update(repeated=len(table) - n_distinct, k_core=n_distinct - n_kept)
    if n_earlier := n_kept - int(in_core.sum()):
        reading.notes.append(
            f"Kept {counted(n_earlier, 'earlier row')} of repeated pairs, for time splits and sequences. "
            "Under RecBole's own scripts, set rm_dup_inter: last."
        )
    n_users, n_items = (int(np.count_nonzero(np.bincount(numbers[kept]))) for numbers in (users, items))
    if n_kept < len(table):
        table = table.filter(kept)
    scale = ""
    if RATING in table.column_names:
        scale = "ratings from {min:g} to {max:g}".format(**pc.min_max(table[RATING]).as_py())
    return AtomicTable(table, FIELD_TYPES), Written(path, n_kept, n_users, n_items, scale, path.exists())


def _distinct_moments(pairs: np.ndarray, times: pa.ChunkedArray, latest: np.ndarray) -> np.ndarray:
    """The last row of each pair and time. A later repeat must not erase what was known before it."""
    repeated = np.flatnonzero(np.isin(pairs, pairs[~latest]))
    columns = {"pair": pairs[repeated], "time": times.take(repeated), "row": repeated}
    last_rows = pa.table(columns).group_by(["pair", "time"]).aggregate([("row", "max")])["row_max"]
    distinct = latest.copy()
    distinct[last_rows.to_numpy()] = True
    return distinct
