"""What `cdr convert` takes beyond the reading options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.tables.options import ReadOptions, option, split_list


@dataclass(frozen=True)
class ConvertOptions(ReadOptions):
    kind: str | None = option(
        "inter (default) for ratings or events; item or user for attributes.", "inter", "item", "user"
    )
    domain_column: str | None = option("The column that splits the file into domains, or none.")
    k_core: int | str | Sequence[int] | None = option(
        "Keep users and items with at least this many rows; 5,10 means 5 a user and 10 an item."
    )
    event_weights: str | Mapping[str, float] | None = option(
        "Read events in place of ratings, with these weights, as in view=1,cart=3,purchase=10."
    )
    drop: str | Mapping[str, Any] | None = option(
        "Leave out the rows with these values, as in rating=0,-1 or status=returned."
    )
    fields: str | Sequence[str] | None = option(
        "The attributes to keep, with a type where need be, as in title,genres:token_seq,year:token."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        of_interactions = ("k_core", "rating_column", "time_column", "event_column", "event_weights")
        for name in of_interactions if self.is_attributes else ("fields",):
            if getattr(self, name) is not None:
                raise SettingsError(f"--{name} does not apply to --kind={self.kind or 'inter'}.")
        if self.has_events and str(self.rating_column).lower() != "none":
            raise SettingsError("A domain has events or ratings. Give --event_weights or --rating_column.")
        self.least_rows()

    @property
    def has_events(self) -> bool:
        return self.event_weights is not None or str(self.event_column).lower() != "none"

    @property
    def is_attributes(self) -> bool:
        return self.kind in ("item", "user")

    def least_rows(self) -> tuple[int, int]:
        """For a user and for an item."""
        if self.k_core is None:
            return 1, 1
        counts = split_list(self.k_core if isinstance(self.k_core, Sequence) else [self.k_core])
        if len(counts) not in (1, 2) or not all(count.isdecimal() for count in counts):
            raise SettingsError(f"--k_core={self.k_core} must be a whole number, or two as in --k_core=5,10.")
        return int(counts[0]), int(counts[-1])
