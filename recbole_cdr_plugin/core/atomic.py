"""RecBole's atomic files: tab-separated UTF-8 with `name:type` headers and CSV quoting."""

from pathlib import Path

USER, ITEM, RATING, TIME = "user_id", "item_id", "rating", "timestamp"
FIELD_TYPES = {USER: "token", ITEM: "token", RATING: "float", TIME: "float"}


def atomic_path(data_path: str | Path, domain: str, suffix: str = "inter") -> Path:
    return Path(data_path) / domain / f"{domain}.{suffix}"


def is_title(field: str) -> bool:
    return field == "name" or field.endswith("title")
