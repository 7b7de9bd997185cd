"""Which column holds which field."""

import re

from recbole_cdr_plugin.core.atomic import EVENT, ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.phrases import WORDS, listed, shown
from recbole_cdr_plugin.tables.reading import Reading

USUAL_NAMES = {  # in groups, surest first; two columns from one group are a tie that only the user can break
    USER: "userid userids; reviewerid uid customerid visitorid memberid clientid buyerid accountid; "
    "user users customer reviewer username",
    ITEM: "itemid itemids; parentasin; asin iid productid movieid bookid musicid songid trackid videoid "
    "gameid articleid businessid; sku isbn; item items product movie book",
    RATING: "rating; ratings overall y stars starrating bookrating userrating rate; score",
    TIME: "timestamp; unixreviewtime unixtime datetime eventtime createdat ratedat ts; "
    "time date reviewtime reviewdate ratingdate",
    EVENT: "event; eventtype eventname; action actiontype behavior behaviortype behaviour interactiontype",
}
GAPS_AND_TYPE = re.compile(r"[\s\ufeff_.-]|:(token|float)(_seq)? *$")


def plain(name: str) -> str:
    return GAPS_AND_TYPE.sub("", name).casefold()


def chosen_name(field: str, reading: Reading) -> str | None:
    name = getattr(reading.options, f"{WORDS[field]}_column", None)
    return None if name is None else str(name)


def candidates(names: list[str], field: str, reading: Reading) -> list[int]:
    """The positions of the names that fit `field` best."""
    chosen = chosen_name(field, reading)
    if chosen in names:
        return [place for place, name in enumerate(names) if name == chosen]
    groups = [group.split() for group in USUAL_NAMES.get(field, field).split(";")]
    if list(reading.required) == [field]:
        groups.append(["id", "ids"])
    plain_names = list(map(plain, names))
    for group in groups if chosen is None else [[plain(chosen)]]:
        if found := [place for place, name in enumerate(plain_names) if name in group]:
            return found
    return []


def locate_fields(names: list[str], reading: Reading, advice: str = "") -> None:
    """Set `reading.positions`, or raise with `advice` added to the cure."""
    fields = [*reading.required, *reading.optional]
    chosen = [field for field in fields if (chosen_name(field, reading) or "none").lower() != "none"]
    needed = [*reading.required, *chosen]
    owners: dict[int, str] = {}
    for field in dict.fromkeys([*needed, *fields]):  # a needed field has the first claim to a column
        word, found = WORDS[field], candidates(names, field, reading)
        cure = f"Name it with --{word}_column=NAME.{advice}"
        if len(found) > 1:
            rivals = listed([names[place] for place in found])
            raise DataError(f"{reading.label} has several columns that may be the {word}: {rivals}. {cure}")
        if field in needed and not found:
            sought = f"column {shown(chosen_name(field, reading))}" if field in chosen else f"{word} column"
            raise DataError(f"{reading.label} has no {sought} among {listed(names)}. {cure}")
        if field in needed and found[0] in owners:
            other = WORDS[owners[found[0]]]
            raise SettingsError(f"One column cannot be both the {other} and the {word}. {cure}")
        if found:
            owners.setdefault(found[0], field)
    places = {field: place for place, field in owners.items()}
    reading.positions = {field: places[field] for field in fields if field in places}
