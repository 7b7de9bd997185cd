"""A user's table into a domain's atomic files."""

from pathlib import Path
from typing import Any

from recbole_cdr_plugin.converters.options import ConvertOptions
from recbole_cdr_plugin.core.atomic import FIELD_TYPES, ITEM, RATING, TIME, USER, atomic_path
from recbole_cdr_plugin.core.files import replacing
from recbole_cdr_plugin.tables.reader import read_table


def convert(
    source: Any, domain: str | None = None, data_path: str | Path = "atomic_data", **options: Any
) -> str:
    rows = read_table(source, [USER, ITEM], [RATING, TIME], ConvertOptions(**options)).to_pandas()
    by_time = rows.sort_values(TIME, kind="stable") if TIME in rows else rows
    kept = by_time.drop_duplicates([USER, ITEM], keep="last").sort_index()
    with replacing(atomic_path(data_path, domain or Path(source).stem)) as partial:
        kept.to_csv(partial, sep="\t", index=False, header=[f"{name}:{FIELD_TYPES[name]}" for name in kept])
    return f"Read {len(rows):,} rows; dropped {len(rows) - len(kept):,} repeated."
