"""How to read a user's table. Every value may be the raw text of a command-line option."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError, unknown

SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}


def option(text: str, *choices: str) -> Any:
    return field(default=None, metadata={"help": text, "choices": choices})


def split_list(value: str | Sequence[Any] | None) -> list[str]:
    parts = value.split(",") if isinstance(value, str) and value else value or ()
    return [str(part).strip() for part in parts]


@dataclass(frozen=True)
class ReadOptions:
    columns: str | Sequence[str] | None = option(
        "The columns of a file with no header, in order, as in user_id,item_id,rating; - skips one."
    )
    user_column: str | None = option("The column of user ids.")
    item_column: str | None = option("The column of item ids.")
    rating_column: str | None = option("The column of ratings, or none to read no ratings.")
    time_column: str | None = option("The column of times, or none to read no times.")
    separator: str | None = option("What stands between cells: one or more characters, tab or space.")
    quotes: str | None = option(
        'csv (default), or text where " is an ordinary character and encloses nothing.', "csv", "text"
    )
    decimal: str | None = option("The decimal mark: point or comma.", "point", "comma", ".", ",")
    date_format: str | None = option(
        "How times are written: a pattern such as %d/%m/%Y, or s, ms, us, ns, or excel for day numbers."
    )
    sheet: str | None = option("The sheet of a workbook, by name.")
    encoding: str | None = option("The text encoding, if not UTF-8: cp1252, utf-16, gbk and so on.")
    id_spaces: str | None = option("keep (default) or trim the spaces around ids.", "keep", "trim")
    bad_rows: str | None = option("stop (default) at the first bad row, or skip them.", "stop", "skip")

    def __post_init__(self) -> None:
        for name, declared in self.__dataclass_fields__.items():
            value, choices = getattr(self, name), declared.metadata["choices"]
            if choices and value is not None and value not in choices:
                raise unknown(f"--{name}", value, choices)
        if self.delimiter is not None and (not self.delimiter or set(self.delimiter) & set('"\r\n')):
            raise SettingsError(f"--separator={self.separator!r} cannot separate cells.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise SettingsError(f"--encoding={self.encoding} is no known text encoding.") from None

    @property
    def delimiter(self) -> str | None:
        return SEPARATOR_WORDS.get(self.separator or "", self.separator)
