"""A saved model with more items, which come with content and without interactions."""

import logging
from typing import Any

import numpy as np
import pyarrow as pa

from recbole_cdr_plugin.converters.convert import read_items
from recbole_cdr_plugin.core.atomic import ITEM, is_title
from recbole_cdr_plugin.core.histories import ItemBasis
from recbole_cdr_plugin.core.phrases import counted
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.content import content_fields, content_of
from recbole_cdr_plugin.scoring.scorer import Scorer
from recbole_cdr_plugin.serving.snapshot import Snapshot
from recbole_cdr_plugin.tables.options import ReadOptions

logger = logging.getLogger("recbole_cdr_plugin")


def with_new_items(saved: Snapshot, scorer: Scorer, source: Any, options: ReadOptions) -> Snapshot:
    """`source` is a table as `cdr convert --kind=item` takes it. `saved` stays as it is."""
    table, types = read_items(source, options)
    is_new = saved.schema.target.items.encode(table[ITEM]) == 0
    if not is_new.all():
        logger.warning(
            f"{np.count_nonzero(~is_new):,} of the new items are known already, and stay as they were."
        )
    table = table.filter(is_new)
    fields = content_fields(types, ITEM, saved.settings.get("content_fields"))
    state, is_described = scorer.with_items(content_of(table, fields, np.arange(len(table)), len(table)))
    if not is_described.all():
        logger.warning(
            f"{counted(int((~is_described).sum()), 'new item')} cannot be listed, "
            "for want of a word or a vector that training had."
        )
    extended = Snapshot(saved.description, dict(saved.arrays))
    extended.add("state", state)
    basis = np.where(is_described, ItemBasis.attributes, ItemBasis.untrained).astype(np.uint8)
    extended.arrays["item_basis"] = np.concatenate([saved.arrays["item_basis"], basis])
    target = saved.schema.target
    extended.add_vocabulary("items0", _extended(target.items, table[ITEM]))
    if target.titles:
        titles = next(
            (table[name] for name in types if is_title(name)),
            pa.chunked_array([[""] * len(table)], pa.string()),
        )
        extended.add_vocabulary("titles0", _extended(target.titles, titles))
    return extended


def _extended(known: Vocabulary, more: pa.ChunkedArray) -> Vocabulary:
    return Vocabulary(
        pa.concat_arrays([known.ids, more.cast(pa.large_string()).fill_null("").combine_chunks()])
    )
