"""Which column holds which field."""

import re
from collections.abc import Sequence

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.tables.source import Reading, shown

DOMAIN = "domain"
WORDS = {USER: "user", ITEM: "item", RATING: "rating", TIME: "time", DOMAIN: "domain"}
# Surest first. Two columns from one group are a tie, which only the user can break.
USUAL_NAMES = {
    USER: (
        "userid userids",
        "reviewerid uid customerid visitorid memberid clientid buyerid accountid",
        "user users customer reviewer username",
    ),
    ITEM: (
        "itemid itemids",
        "parentasin",  # Amazon 2023 has asin too, which tells colours and sizes of one product apart
        "asin iid productid movieid bookid musicid songid trackid videoid gameid articleid businessid",
        "sku isbn",
        "item items product movie book",
    ),
    RATING: ("rating", "ratings overall y stars starrating bookrating userrating rate", "score"),
    TIME: (
        "timestamp",
        "unixreviewtime unixtime datetime eventtime createdat ratedat ts",
        "time date reviewtime reviewdate ratingdate",
    ),
    DOMAIN: ("domain",),
}
_TYPED_NAME = re.compile(r"(.*):(token|float|token_seq|float_seq)")


class MissingColumnError(DataError):
    """The header lacks a required column."""


def split_type(name: str) -> tuple[str, str | None]:
    """A name and its RecBole type, if it is written as in an atomic file's header."""
    typed = _TYPED_NAME.fullmatch(name.strip(" "))
    return (typed[1], typed[2]) if typed else (name, None)


def plain(name: str) -> str:
    return re.sub(r"[ \n\xa0\ufeff_.-]", "", split_type(name)[0]).casefold()


def chosen_name(field: str, reading: Reading) -> str | None:
    name = getattr(reading.options, f"{WORDS[field]}_column", None)
    return None if name is None else str(name)


def candidates(names: Sequence[str], field: str, reading: Reading) -> list[int]:
    """The positions of the columns that have the best claim to `field`."""
    chosen = chosen_name(field, reading)
    if chosen in names:
        return [position for position, name in enumerate(names) if name == chosen]
    groups = [group.split() for group in USUAL_NAMES[field]] if chosen is None else [[plain(chosen)]]
    if chosen is None and list(reading.required) == [field]:
        groups.append(["id", "ids"])
    plain_names = [plain(name) for name in names]
    for group in groups:
        if found := [position for position, name in enumerate(plain_names) if name in group]:
            return found
    return []


def locate_fields(names: Sequence[str], reading: Reading) -> dict[str, int]:
    """The position of every required field and of the optional ones that are there."""
    positions: dict[str, int] = {}
    for field in (*reading.required, *reading.optional):
        word, chosen = WORDS[field], chosen_name(field, reading)
        found = candidates(names, field, reading)
        if len(found) > 1:
            raise DataError(
                f"{reading.label} has several columns that may be the {word}: "
                f"{listed([names[position] for position in found])}. Choose one with --{word}_column=NAME."
            )
        if found:
            positions[field] = found[0]
        elif field in reading.required or (chosen is not None and chosen.lower() != "none"):
            sought = f"{word} column" if chosen is None else f"column {shown(chosen)}"
            raise MissingColumnError(
                f"{reading.label} has no {sought} among {listed(names)}. Name it with --{word}_column=NAME."
            )
    return _without_shared_columns(positions, names, reading)


def _without_shared_columns(
    positions: dict[str, int], names: Sequence[str], reading: Reading
) -> dict[str, int]:
    """A column that the user gave to one field is no longer a usual name for an optional one."""
    firm = [field for field in positions if field in reading.required or chosen_name(field, reading)]
    owners: dict[int, str] = {}
    for field in firm:
        if (owner := owners.setdefault(positions[field], field)) != field:
            raise SettingsError(
                f"Column {shown(names[positions[field]])} cannot be both the {WORDS[owner]} and the "
                f"{WORDS[field]}. Give --{WORDS[owner]}_column=NAME and --{WORDS[field]}_column=NAME."
            )
    return {field: place for field, place in positions.items() if owners.get(place, field) == field}


def listed(names: Sequence[str], most: int = 12) -> str:
    named = [shown(name, 30) for name in names if name.strip()]
    return (", ".join(named[:most]) or "no names") + (", ..." if len(named) > most else "")
