"""One domain's ratings or events, ready for its `.inter` file."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.converters.filters import core_rows, latest_rows
from recbole_cdr_plugin.converters.gathering import numbers_of
from recbole_cdr_plugin.converters.report import Written
from recbole_cdr_plugin.converters.writer import AtomicTable
from recbole_cdr_plugin.core.atomic import (
    EVENT,
    EVENT_TYPES,
    EVENT_WEIGHT,
    FIELD_TYPES,
    ITEM,
    RATING,
    TIME,
    USER,
)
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
    has_enough = [partial(np.less_equal, least) for least in least_rows]
    in_core = core_rows(users, items, latest, has_enough) if max(least_rows) > 1 else latest
    if not in_core.any():
        raise DataError(f"--k_core leaves no rows for {path.name}. Give a smaller one.")
    distinct, kept = latest, in_core
    has_events = EVENT in table.column_names
    if (times is not None or has_events) and not latest.all():
        distinct = _distinct_moments(table, pairs, latest)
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
    if has_events:
        strongest = table[EVENT][int(np.argmax(table[EVENT_WEIGHT].to_numpy()))]
        scale = f"events, of which '{strongest}' makes an item owned unless owned_events says otherwise"
    written = Written(path, n_kept, n_users, n_items, scale, path.exists())
    return AtomicTable(table, FIELD_TYPES | EVENT_TYPES), written


def _distinct_moments(table: pa.Table, pairs: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """The last row of each pair, time and event. A later repeat must not erase what was known before it."""
    repeated = np.flatnonzero(np.isin(pairs, pairs[~latest]))
    keys = {field: table[field].take(repeated) for field in (TIME, EVENT) if field in table.column_names}
    groups = pa.table(keys | {"pair": pairs[repeated], "row": repeated}).group_by(["pair", *keys])
    distinct = latest.copy()
    distinct[groups.aggregate([("row", "max")])["row_max"].to_numpy()] = True
    return distinct
