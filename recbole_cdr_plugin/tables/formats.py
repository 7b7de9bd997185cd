"""Hands a file or a DataFrame to the reader that its content calls for, whatever its name."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

import pyarrow as pa
from isal import igzip_threaded, isal_zlib

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables import delimited, records, typed
from recbole_cdr_plugin.tables.reading import LONGEST_LINE, ReadColumns, Reading

BLOCK_CHARACTERS = 1 << 21
GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(r"""(?P<comments>(\s*(//|#|```).*\n)*)\s*(?P<array>\[\s*)?\{\s*(?P<quote>["'])""")


@contextmanager
def open_table(reading: Reading) -> Iterator[ReadColumns]:
    """Sets `reading.names`. Whatever goes wrong with the file inside the block comes out as a DataError."""
    try:
        with ExitStack() as stack:
            yield _open(reading, stack)
    except UnicodeError as error:
        cure = "Name a file's encoding, as in --encoding=cp1252, or unpack it if it is an archive."
        raise DataError(f"{reading.label} is not valid Unicode ({error}). {cure}") from None
    except RecursionError:
        raise DataError(f"{reading.label} nests its values deeper than Python's recursion limit.") from None
    except FileNotFoundError:
        raise DataError(f"{reading.label} does not exist.") from None
    except (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"{reading.label} cannot be read: {cause}.") from None


def _open(reading: Reading, stack: ExitStack) -> ReadColumns:
    if hasattr(reading.source, "iloc"):
        return typed.open_frame(reading.source, reading)
    if not isinstance(reading.source, str | PathLike):
        raise DataError(f"Expected a path or a pandas DataFrame, not a {type(reading.source).__name__}.")
    file = stack.enter_context(Path(reading.source).expanduser().open("rb"))
    if file.peek().startswith(PARQUET):
        return typed.open_parquet(file, reading)
    if file.peek().startswith(WORKBOOKS):
        return typed.open_workbook(file, reading)
    if file.peek().startswith(GZIP):  # ISA-L inflates in a thread of its own
        file = stack.enter_context(igzip_threaded.open(file, block_size=BLOCK_CHARACTERS))
    encoding = reading.options.encoding or json.detect_encoding(file.peek())
    text = stack.enter_context(io.TextIOWrapper(file, encoding))
    start = text.read(BLOCK_CHARACTERS).removeprefix("\ufeff")
    reading.unit = "line"
    if not (opening := JSON_START.match(start)):
        return delimited.open_text(_blocks(start, text, reading), reading)
    reading.is_json = True
    comments = opening["comments"]
    start = "\n" * comments.count("\n") + start.removeprefix(comments)  # the lines keep their numbers
    if opening["array"]:
        return records.open_array(start + text.read(records.LONGEST_ARRAY), reading)
    return records.open_lines(_blocks(start, text, reading), reading, is_python=opening["quote"] == "'")


def _blocks(block: str, text: io.TextIOWrapper, reading: Reading) -> Iterator[str]:
    """`block` and the rest of `text`, in pieces that end with a line."""
    while block:
        block += text.readline(LONGEST_LINE + 1)
        if not block.endswith("\n"):
            block += "\n"
        last_line = block[block.rfind("\n", 0, -1) + 1 : -1]
        if len(last_line) > LONGEST_LINE:
            raise DataError(f"{reading.label} has a line of more than {LONGEST_LINE:,} characters.")
        yield block
        block = text.read(BLOCK_CHARACTERS)
