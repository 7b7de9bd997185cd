"""What a conversion read, dropped and wrote."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from recbole_cdr_plugin.core.phrases import counted

REASONS = {
    "blank": "blank",
    "header": "the header again",
    "bad": "bad, under --bad_rows=skip",
    "by_value": "with a value of --drop",
    "other_domain": "of other domains",
    "repeated": "repeated (the latest counts)",
    "k_core": "of users or items below --k_core",
}


@dataclass(frozen=True)
class Written:
    path: Path
    rows: int
    users: int | None = None
    items: int | None = None
    details: str = ""
    replaced: bool = False

    def __str__(self) -> str:
        counts = {"row": self.rows, "user": self.users, "item": self.items}
        facts = [counted(count, noun) for noun, count in counts.items() if count is not None]
        summary = ", ".join(filter(None, [*facts, self.details]))
        return f"{'Replaced' if self.replaced else 'Wrote'} {self.path}: {summary}."


@dataclass(frozen=True)
class Report:
    source: str
    columns: dict[str, str]  # field to the source's name for it
    dropped: Counter[str]  # by the keys of REASONS
    written: dict[str, Written]  # by domain
    notes: list[str] = field(default_factory=list)

    @property
    def rows_read(self) -> int:
        return self.dropped.total() + sum(file.rows for file in self.written.values())

    def __str__(self) -> str:
        columns = [
            name if name == given else f"{name} from {given!r}" for name, given in self.columns.items()
        ]
        drops = [
            f"Dropped {counted(self.dropped[reason], 'row')}: {wording}."
            for reason, wording in REASONS.items()
            if self.dropped[reason]
        ]
        read = f"{self.source}: read {counted(self.rows_read, 'row')} ({', '.join(columns)})."
        return "\n".join(
            [read, *(drops or ["Dropped no rows."]), *self.notes, *map(str, self.written.values())]
        )
