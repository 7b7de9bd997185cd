"""A text file in large pieces that end where a line ends."""

from collections.abc import Iterator
from typing import TextIO

BLOCK_CHARACTERS = 1 << 22


def read_block(text: TextIO) -> str:
    block = text.read(BLOCK_CHARACTERS) + text.readline()
    return block if not block or block.endswith("\n") else block + "\n"


def blocks(first: str, text: TextIO) -> Iterator[str]:
    block = first or read_block(text)
    while block:
        yield block
        block = read_block(text)
