"""What a request may hold. Text in it is an id and never a file's name."""

from dataclasses import fields
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from recbole_cdr_plugin.core.errors import SettingsError, unknown
from recbole_cdr_plugin.tables.options import ReadOptions

MOST_BYTES = 16 * 2**20
MOST_USERS, MOST_TOPK, MOST_REASONS = 1000, 1000, 10
MOST_USERS_WITH_REASONS, MOST_TOPK_WITH_REASONS = 20, 100
MOST_ROWS, MOST_IDS, MOST_COLUMNS = 100_000, 1_000_000, 50

Id = str | int
Records = Annotated[list[dict[str, str | int | float | None]], Field(max_length=MOST_ROWS, fail_fast=True)]
Ids = Annotated[list[Id], Field(max_length=MOST_IDS, fail_fast=True)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    history: Records | dict[str, Records] | None = Field(
        None,
        description="New source rows: user_id, item_id, rating or event, timestamp. By domain if several.",
    )
    target_history: Records | None = Field(None, description="New target rows.")
    options: dict[str, str] = Field({}, description="How records are read, such as date_format.")

    def arguments(self) -> dict[str, Any]:
        """Those of the Recommender's method."""
        known = [option.name for option in fields(ReadOptions)]
        if others := sorted(self.options.keys() - set(known)):
            raise unknown("option", others[0], known)
        history: Any = self.history or None
        if isinstance(history, dict):
            history = {domain: as_table(rows) for domain, rows in history.items() if rows} or None
        return {
            "history": as_table(history) if isinstance(history, list) else history,
            "target_history": as_table(self.target_history) if self.target_history else None,
            "options": ReadOptions(**self.options),
        }


class Predict(Question):
    pairs: Records = Field(description="user_id and item_id.", min_length=1)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"pairs": as_table(self.pairs)}


class Recommend(Question):
    users: Id | Ids | Records = Field(description=f"One id, or up to {MOST_USERS:,}.")
    topk: int = Field(10, ge=1, le=MOST_TOPK)
    allowed: Ids | Records | None = Field(
        None, description="The only items to list: ids, or records by user."
    )
    excluded: Ids | Records | None = Field(None, description="Items not to list, likewise.")
    reasons: int = Field(0, ge=0, le=MOST_REASONS, description="History items to name for each listed one.")

    def arguments(self) -> dict[str, Any]:
        users = self.users if isinstance(self.users, list) else [self.users]
        if len(users) > MOST_USERS:
            raise SettingsError(f"A request names at most {MOST_USERS:,} users.")
        if self.reasons and (len(users) > MOST_USERS_WITH_REASONS or self.topk > MOST_TOPK_WITH_REASONS):
            raise SettingsError(
                f"With reasons: at most {MOST_USERS_WITH_REASONS} users, and topk {MOST_TOPK_WITH_REASONS}."
            )
        listed = {"users": users, "allowed": self.allowed, "excluded": self.excluded}
        tables = {name: None if given is None else ids_or_table(given) for name, given in listed.items()}
        return super().arguments() | tables | {"topk": self.topk, "reasons": self.reasons}


def as_table(records: list[Any]) -> pd.DataFrame:
    """As objects, so that a long whole number does not pass through a float."""
    columns = list({name: None for record in records for name in record})
    if len(columns) > MOST_COLUMNS:
        raise SettingsError(f"A table's records have at most {MOST_COLUMNS} keys between them.")
    return pd.DataFrame([list(map(record.get, columns)) for record in records], columns=columns, dtype=object)


def ids_or_table(given: list[Any]) -> Any:
    return as_table(given) if given and isinstance(given[0], dict) else list(map(str, given))
