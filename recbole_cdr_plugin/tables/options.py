"""How to read a user's table."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = field(default=None, metadata={"help": "The character between cells."})
