"""The splits of the CDRIB and DisenCDR papers: files of tab-separated numbers without a header."""

from pathlib import Path

import pandas as pd

from recbole_cdr_plugin.core.atomic import ITEM, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_table


def read_pairs(path: Path, domain: str, shared_below: int | None) -> pd.DataFrame:
    """A user number from `shared_below` up is another person in the other domain, so it gets a prefix."""
    pairs = read_table(
        path, [USER, ITEM], options=ReadOptions(columns=[USER, ITEM], separator="tab")
    ).to_pandas()
    if not pairs[USER].str.isdecimal().all():
        raise DataError(f"{path} has users that are no numbers.")
    if shared_below is not None:
        pairs[USER] = pairs[USER].where(pairs[USER].astype(int) < shared_below, f"{domain}_" + pairs[USER])
    return pairs
