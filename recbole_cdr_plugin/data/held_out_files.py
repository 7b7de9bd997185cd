"""A user's file of held-out target rows."""

from typing import Any

import pyarrow as pa

from recbole_cdr_plugin.core.atomic import EVENT, ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.tables.events import with_weights
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import NO_OPTIONS, read_table


def read_held_out(source: Any, schema: Schema, options: ReadOptions = NO_OPTIONS) -> pa.Table:
    """Ratings are needed unless lists are judged, for which a row without one is a like."""
    if weights := schema.target.event_weights:
        return with_weights(
            read_table(source, [USER, ITEM], [EVENT, TIME], options), weights, "The held-out file"
        )
    if schema.target.least_relevant is None:
        return read_table(source, [USER, ITEM, RATING], [TIME], options)
    return read_table(source, [USER, ITEM], [RATING, TIME], options)
