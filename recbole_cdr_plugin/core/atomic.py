"""RecBole's atomic files: tab-separated UTF-8 with `name:type` headers and CSV quoting."""

from pathlib import Path

USER, ITEM, RATING, TIME = "user_id", "item_id", "rating", "timestamp"
EVENT, EVENT_WEIGHT = "event", "event_weight"
FIRST_UNIX_TIME = 1e8  # 1973; smaller times are positions or periods
FIELD_TYPES = {USER: "token", ITEM: "token", RATING: "float", TIME: "float"}
EVENT_TYPES = {EVENT: "token", EVENT_WEIGHT: "float"}


def atomic_path(data_path: str | Path, domain: str, suffix: str = "inter") -> Path:
    return Path(data_path) / domain / f"{domain}.{suffix}"


def is_title(field: str) -> bool:
    return field == "name" or field.endswith("title")


def held_out_path(name: str, target_folder: Path) -> Path:
    """A downloaded task keeps its held-out files in the target's folder."""
    path = Path(name).expanduser()
    return target_folder / name if not path.exists() and (target_folder / name).is_file() else path
