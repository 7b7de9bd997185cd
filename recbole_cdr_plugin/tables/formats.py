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
from recbole_cdr_plugin.tables.reading import LONGEST_LINE, Batches, Reading

BLOCK_CHARACTERS = 1 << 21


@contextmanager
def open_batches(reading: Reading) -> Iterator[Batches]:
    """Whatever goes wrong with the file inside the block comes out as a DataError."""
    try:
        with ExitStack() as stack:
            yield _batches(reading, stack)
    except UnicodeError as error:
        cure = "Name a file's encoding, as in --encoding=cp1252, or unpack it if it is an archive."
        raise DataError(f"{reading.label} is not valid Unicode ({error}). {cure}") from None
    except FileNotFoundError:
        raise DataError(f"{reading.label} does not exist.") from None
    except (OSError, EOFError, isal_zlib.error, pa.ArrowInvalid) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"{reading.label} cannot be read: {cause}.") from None


def _batches(reading: Reading, stack: ExitStack) -> Batches:
    if hasattr(reading.source, "iloc"):
        return typed.frame_batches(reading.source, reading)
    if not isinstance(reading.source, str | PathLike):
        raise DataError(f"Expected a path or a pandas DataFrame, not a {type(reading.source).__name__}.")
    file = stack.enter_context(Path(reading.source).expanduser().open("rb"))
    if file.peek(8).startswith(b"PAR1\x15"):
        return typed.parquet_batches(file, reading)
    if file.peek(8).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return typed.workbook_batches(file, reading)
    if file.peek(8).startswith(b"\x1f\x8b"):  # ISA-L inflates in a thread of its own
        file = stack.enter_context(igzip_threaded.open(file, block_size=BLOCK_CHARACTERS))
    text = io.TextIOWrapper(file, reading.options.encoding or json.detect_encoding(file.peek(4)[:4]))
    start = stack.enter_context(text).read(BLOCK_CHARACTERS).removeprefix("\ufeff")
    if re.match(r'\s*\[\s*\{\s*"', start):
        return records.array_batches(start + text.read(records.LONGEST_ARRAY), reading)
    if quote := re.match(r"""\s*\{\s*(["'])""", start):
        return records.line_batches(_blocks(start, text, reading), quote[1] == "'", reading)
    return delimited.batches(_blocks(start, text, reading), reading)


def _blocks(block: str, text: io.TextIOWrapper, reading: Reading) -> Iterator[str]:
    while block := block + text.readline(LONGEST_LINE + 1):
        block = block if block.endswith("\n") else block + "\n"
        if len(block) - block.rfind("\n", 0, -1) - 2 > LONGEST_LINE:
            raise DataError(f"{reading.label} has a line of more than {LONGEST_LINE:,} characters.")
        yield block
        block = text.read(BLOCK_CHARACTERS)
