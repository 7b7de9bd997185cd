"""Values, counts and fields as messages word them."""

from collections.abc import Sequence

from recbole_cdr_plugin.core.atomic import EVENT, ITEM, RATING, TIME, USER

WORDS = {USER: "user", ITEM: "item", RATING: "rating", TIME: "time", EVENT: "event", "domain": "domain"}


def shown(value: object, limit: int = 60) -> str:
    """A user's value, quoted and short enough for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    named = [shown(name, 30) for name in names if name.strip()]
    return (", ".join(named[:most]) or "no names") + (", ..." if len(named) > most else "")
