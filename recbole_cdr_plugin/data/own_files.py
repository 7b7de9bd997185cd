"""RecBole-CDR's filters and link files, applied to one domain's table."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.converters.filters import core_rows
from recbole_cdr_plugin.core.atomic import ITEM, RATING, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.data.files import AtomicFiles
from recbole_cdr_plugin.settings.base import as_list
from recbole_cdr_plugin.settings.recbole_cdr import OwnFilesConfig, parse_intervals

logger = logging.getLogger("recbole_cdr_plugin")
USUAL_RATINGS = "[3,inf)"


def within(intervals: str | None, values: np.ndarray) -> np.ndarray:
    is_inside = np.full(len(values), intervals is None)
    for left, low, high, right in parse_intervals(intervals) if intervals else ():
        is_above = values >= low if left == "[" else values > low
        is_inside |= is_above & (values <= high if right == "]" else values < high)
    return is_inside


def filtered(table: pa.Table, path: Path, files: AtomicFiles, config: OwnFilesConfig) -> pa.Table:
    """`table` has all rows of `path`. As in RecBole, values are filtered first, and then counts."""
    wanted: dict[str, Any] = config.val_interval or {}
    if "val_interval" not in config.model_fields_set and RATING in table.column_names:
        wanted = {config.fields[RATING]: USUAL_RATINGS}
    header, kept = files.header(path), np.ones(len(table), bool)
    for field, values in wanted.items():
        if header.get(field) not in ("float", "token"):
            raise DataError(f"val_interval names {field}, which is no float or token field of {path}.")
        column = files.read(path, [field])[field]
        if header[field] == "float":
            kept &= within(values, column.to_numpy())
        else:
            kept &= pc.is_in(column, pa.array(map(str, as_list(values)), pa.string())).to_numpy()
    users, items = (
        table[field].combine_chunks().dictionary_encode().indices.to_numpy() for field in (USER, ITEM)
    )
    counts = config.user_inter_num_interval, config.item_inter_num_interval
    kept = core_rows(users, items, kept, [partial(within, intervals) for intervals in counts])
    filters = (
        f"values {wanted or 'any'}, rows of a user {counts[0] or 'any'}, of an item {counts[1] or 'any'}"
    )
    if not kept.any():
        raise DataError(f"No row of {path} passes its filters: {filters}.")
    logger.info(f"{path.stem} keeps {kept.sum():,} of {len(table):,} rows: {filters}.")
    return table.filter(kept)


def linked(
    source: pa.Table, target: pa.Table, field: str, path: Path, files: tuple[AtomicFiles, AtomicFiles]
) -> pa.Table:
    """The source with the target's ids in `field`, as far as the link file has them."""
    own, theirs = _links(path, [each.config.fields[field] for each in files], files[0])
    ids, target_ids = source[field].combine_chunks(), target[field].unique()
    places = pc.index_in(ids, own)
    if not pc.is_in(theirs.take(places), target_ids).true_count:
        raise DataError(f"{path} links none of the source's ids to one of the target's.")
    # Where one id means two things, the domains count separately, and only the file says who is who.
    is_renamed = pc.not_equal(own, theirs)
    clashes = pc.is_in(own.filter(is_renamed), target_ids).true_count
    clashes += pc.is_in(theirs.filter(is_renamed), ids.unique()).true_count
    unlinked = pc.binary_join_element_wise("source", ids, ":") if clashes else ids
    return source.set_column(
        source.column_names.index(field), field, pc.coalesce(theirs.take(places), unlinked)
    )


def _links(path: Path, names: list[str], files: AtomicFiles) -> tuple[pa.Array, pa.Array]:
    if not path.is_file():
        raise DataError(f"There is no link file {path}.")
    header, prefixed = files.header(path), [f"source_{names[0]}", f"target_{names[1]}"]
    columns = names if names[0] != names[1] and header.keys() >= set(names) else prefixed
    if any(header.get(name) != "token" for name in columns):
        raise DataError(f"{path} needs the columns {':token and '.join(prefixed)}:token.")
    pairs = files.read(path, columns).group_by(columns).aggregate([])
    own, theirs = (pairs[name].combine_chunks() for name in columns)
    if len(own.unique()) < len(own):
        raise DataError(f"{path} links one id of the source to several of the target's.")
    return own, theirs
