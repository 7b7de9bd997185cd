"""A user's table as canonical columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.options import ReadOptions

TYPES = {USER: pa.string(), ITEM: pa.string(), RATING: pa.float64(), TIME: pa.float64()}
DEFAULTS = ReadOptions()


def read_table(
    source: Any, required: Sequence[str], optional: Sequence[str] = (), options: ReadOptions = DEFAULTS
) -> pa.Table:
    if isinstance(source, str | Path):
        parse = csv.ParseOptions(delimiter=options.separator or ",")
        table = csv.read_csv(source, None, parse, csv.ConvertOptions(column_types=TYPES))
    else:
        table = pa.table({name: pa.array(source[name]) for name in source.columns})
    for name in required:
        if name not in table.column_names:
            raise DataError(f"The table has no {name} column.")
    names = [name for name in (*required, *optional) if name in table.column_names]
    return pa.table({name: table[name].cast(TYPES[name]) for name in names})
