"""Opens a file or a DataFrame with the reader that its content calls for, whatever its name."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
from isal import igzip_threaded, isal_zlib

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.delimited import delimited_source
from recbole_cdr_plugin.tables.records import ARRAY_START, LINES_START, array_source, lines_source
from recbole_cdr_plugin.tables.source import Reading, Source, shown
from recbole_cdr_plugin.tables.text import BLOCK_CHARACTERS, read_block
from recbole_cdr_plugin.tables.typed import frame_source, parquet_source, workbook_source

if TYPE_CHECKING:
    from pandas import DataFrame

TableLike: TypeAlias = "str | Path | DataFrame"
GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_path(table: object) -> bool:
    return isinstance(table, str | PathLike)


def label_of(table: TableLike) -> str:
    return str(table) if is_path(table) else "The DataFrame"


@contextmanager
def open_source(table: Any, reading: Reading) -> Iterator[Source]:
    """Whatever goes wrong with the file inside the block comes out as a DataError."""
    if not is_path(table) and not hasattr(table, "iloc"):
        raise DataError(f"Expected a path or a pandas DataFrame, not a {type(table).__name__}.")
    try:
        with ExitStack() as stack:
            if is_path(table):
                yield _file_source(Path(table).expanduser(), stack, reading)
            else:
                yield frame_source(table.to_frame() if table.ndim == 1 else table, reading)
    except UnicodeEncodeError as error:
        raise DataError(f"{reading.label} holds {shown(error.object)}, which is not valid Unicode.") from None
    except UnicodeError:
        raise DataError(
            f"{reading.label} is not {reading.options.encoding or 'UTF-8'} text. Name its encoding, "
            "as in --encoding=cp1252 or --encoding=utf-16, or unpack it if it is an archive."
        ) from None
    except FileNotFoundError:
        raise DataError(f"{reading.label} does not exist.") from None
    except (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"{reading.label} cannot be read: {cause}.") from None


def _file_source(path: Path, stack: ExitStack, reading: Reading) -> Source:
    file = stack.enter_context(path.open("rb"))
    signature = file.peek(8)
    if signature.startswith(PARQUET):
        return parquet_source(file, reading)
    if signature.startswith(WORKBOOKS):
        return workbook_source(file, reading)
    if signature.startswith(GZIP):
        # Inflating is most of the work on a review file: ISA-L halves it, in a thread of its own.
        file = stack.enter_context(igzip_threaded.open(file, "rb", block_size=BLOCK_CHARACTERS))
    text = stack.enter_context(io.TextIOWrapper(file, reading.options.encoding or "utf-8"))
    start = read_block(text).removeprefix("\ufeff")
    if ARRAY_START.match(start):
        return array_source(start + text.read(), reading)
    return (lines_source if LINES_START.match(start) else delimited_source)(start, text, reading)
