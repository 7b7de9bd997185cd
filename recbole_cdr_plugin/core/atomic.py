"""RecBole's atomic files: tab-separated UTF-8 with `name:type` headers and CSV quoting."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from recbole_cdr_plugin.core.errors import DataError

USER, ITEM, RATING, TIME = "user_id", "item_id", "rating", "timestamp"
FIELD_TYPES = {USER: "token", ITEM: "token", RATING: "float", TIME: "float"}


def atomic_path(data_path: str | Path, domain: str, suffix: str = "inter") -> Path:
    return Path(data_path) / domain / f"{domain}.{suffix}"


def read_header(path: Path) -> dict[str, str]:
    """Field name to RecBole type, in file order."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        cells = [cell.rpartition(":") for cell in file.readline().rstrip("\r\n").split("\t")]
    if not all(name and kind in ("token", "token_seq", "float", "float_seq") for name, _, kind in cells):
        raise DataError(
            f"{path} has no `name:type` header, so it is no atomic file. Run `cdr convert` on it."
        )
    return {name: kind for name, _, kind in cells}


def read_atomic(path: Path, fields: Collection[str] | None = None) -> pa.Table:
    """Those of `fields` that the file has. Floats keep 64 bits, and text such as "NA" stays text."""
    header = read_header(path)
    types = {name: pa.float64() if kind == "float" else pa.string() for name, kind in header.items()}
    wanted = [name for name in header if fields is None or name in fields]
    try:
        return csv.read_csv(
            path,
            csv.ReadOptions(column_names=list(header), skip_rows=1),
            csv.ParseOptions(delimiter="\t"),
            csv.ConvertOptions(column_types=types, include_columns=wanted, null_values=[""]),
        )
    except pa.ArrowInvalid as error:
        raise DataError(f"{path} cannot be read: {error}") from None
