"""How to read a user's table. Every value may be the raw text of a command-line option."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError, unknown


def option(text: str, *choices: str) -> Any:
    return field(default=None, metadata={"help": text, "choices": choices})


def split_list(value: str | Sequence[Any] | None) -> list[str]:
    parts = value.split(",") if isinstance(value, str) and value else value or ()
    return [str(part).strip() for part in parts]


@dataclass(frozen=True)
class ReadOptions:
    """Each field's help says what it takes. Any other value raises SettingsError."""

    columns: str | Sequence[str] | None = option("With no header, the order: user_id,-,item_id; - skips one.")
    user_column: str | None = option("The column of user ids.")
    item_column: str | None = option("The column of item ids.")
    rating_column: str | None = option("The column of ratings, or none to read no ratings.")
    time_column: str | None = option("The column of times, or none to read no times.")
    event_column: str | None = option("The column of events, such as view and purchase, or none.")
    separator: str | None = option("What stands between cells: one or more characters, tab or space.")
    quotes: str | None = option('csv if " always encloses a cell, or text if it never does.', "csv", "text")
    decimal: str | None = option("The decimal mark: point or comma.", "point", "comma", ".", ",")
    date_format: str | None = option("A pattern such as %d/%m/%Y; s, ms, us or ns; or excel for day numbers.")
    sheet: str | None = option("The sheet of a workbook, by name.")
    encoding: str | None = option("The encoding of text that is not Unicode: cp1252, gbk and so on.")
    id_spaces: str | None = option("keep (default) or trim the spaces around ids.", "keep", "trim")
    bad_rows: str | None = option("stop (default) at the first bad row, or skip them.", "stop", "skip")

    def __post_init__(self) -> None:
        for name, declared in self.__dataclass_fields__.items():
            if (choices := declared.metadata["choices"]) and getattr(self, name) not in (None, *choices):
                raise unknown(f"--{name}", getattr(self, name), choices)
        if self.separator == "" or set(self.separator or "") & set('"\r\n'):
            raise SettingsError(f"--separator={self.separator!r} cannot separate cells.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise SettingsError(f"--encoding={self.encoding} is no known text encoding.") from None
