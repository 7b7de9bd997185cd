"""A user's table into atomic files, one folder per domain."""

from collections.abc import Iterator
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recbole_cdr_plugin.converters.attributes import Attribute, choose_attributes, prepare_attributes
from recbole_cdr_plugin.converters.dropping import parse_rules, without_dropped
from recbole_cdr_plugin.converters.gathering import gather, numbers_of
from recbole_cdr_plugin.converters.interactions import prepare_interactions
from recbole_cdr_plugin.converters.options import ConvertOptions
from recbole_cdr_plugin.converters.report import Report
from recbole_cdr_plugin.converters.writer import check_domain_name, check_ids, write_atomic
from recbole_cdr_plugin.core.atomic import EVENT, EVENT_WEIGHT, ITEM, RATING, TIME, USER, atomic_path
from recbole_cdr_plugin.core.errors import DataError, SettingsError, unknown
from recbole_cdr_plugin.core.phrases import WORDS, listed
from recbole_cdr_plugin.tables.columns import candidates, locate_fields
from recbole_cdr_plugin.tables.events import EXAMPLE, parse_event_weights, weights_of
from recbole_cdr_plugin.tables.fields import checked_tables
from recbole_cdr_plugin.tables.formats import open_table
from recbole_cdr_plugin.tables.options import ReadOptions, split_list
from recbole_cdr_plugin.tables.reading import Reading

if TYPE_CHECKING:
    from pandas import DataFrame

DOMAIN = "domain"
ID_FIELDS = {"inter": [USER, ITEM], "item": [ITEM], "user": [USER]}
MOST_DOMAINS = 200  # more means that the column holds something else


def convert(
    source: "str | Path | DataFrame",
    domain: str | None = None,
    data_path: str | Path = "atomic_data",
    **options: Any,
) -> Report:
    """Write a table as `data_path/DOMAIN/DOMAIN.inter`, or as `.item` or `.user`.

    Args:
        source: A file or a DataFrame.
        domain: The domain's name. Without it, a domain column splits the table.
        data_path: The folder that holds the domains' folders.
        **options: The fields of ConvertOptions.

    Returns:
        What was read, dropped and written.

    Raises:
        DataError: The table is bad or ambiguous, or a file cannot be written. Nothing is replaced.
        SettingsError: An option or the domain's name is wrong.
    """
    settings = _parse_options(options)
    kind = settings.kind or "inter"
    if domain is not None:
        check_domain_name(domain := str(domain))
    weights = {} if settings.event_weights is None else parse_event_weights(settings.event_weights)
    if settings.has_events:
        reading = Reading(source, [USER, ITEM, EVENT], [TIME, DOMAIN], settings)
    else:
        optional = [DOMAIN] if settings.is_attributes else [RATING, TIME, DOMAIN]
        reading = Reading(source, ID_FIELDS[kind], optional, settings)
    table, attributes = _read(reading, domain, settings)

    files, written = {}, {}
    for name, rows in _domains(table, domain, settings, reading):
        path = atomic_path(Path(data_path).expanduser(), name, kind)
        if isinstance(source, str | PathLike) and path.exists() and path.samefile(Path(source).expanduser()):
            raise DataError(f"{path} would overwrite its own source. Give another --domain or --data_path.")
        if settings.has_events:
            row_weights = weights_of(rows[EVENT].cast(pa.string()), weights, reading.label)
            rows = rows.append_column(EVENT_WEIGHT, pa.array(row_weights, pa.float32()))
        if settings.is_attributes:
            files[path], written[name] = prepare_attributes(rows, path, attributes, reading)
        else:
            files[path], written[name] = prepare_interactions(rows, path, settings.least_rows(), reading)
    write_atomic(files)
    columns = {field: reading.names[place] for field, place in reading.positions.items()}
    return Report(reading.label, columns, +reading.dropped, written, list(dict.fromkeys(reading.notes)))


def read_items(source: Any, options: ReadOptions) -> tuple[pa.Table, dict[str, str]]:
    """A table of items as `convert` would write it, and each field's RecBole type."""
    settings = ConvertOptions(
        **{option.name: getattr(options, option.name) for option in fields(ReadOptions)}, kind="item"
    )
    reading = Reading(source, ID_FIELDS["item"], [], settings)
    table, attributes = _read(reading, "items", settings)
    prepared, _ = prepare_attributes(table, Path(), attributes, reading)
    return prepared.table, dict(prepared.types)


def _parse_options(options: dict[str, Any]) -> ConvertOptions:
    known = [option.name for option in fields(ConvertOptions)]
    for name in options:
        if name not in known:
            raise unknown("option", name, [*known, "domain", "data_path"])
    return ConvertOptions(**options)


def _read(reading: Reading, domain: str | None, settings: ConvertOptions) -> tuple[pa.Table, list[Attribute]]:
    try:
        with open_table(reading) as read_columns:
            locate_fields(reading.names, reading)
            if domain is None and DOMAIN not in reading.positions:
                raise SettingsError(
                    "Give --domain=NAME, or --domain_column=NAME to split the file into domains."
                )
            attributes = (
                choose_attributes(reading, split_list(settings.fields)) if settings.is_attributes else []
            )
            others = [attribute.position for attribute in attributes]
            _note_unused_columns(reading, others)
            if settings.drop is not None:
                read_columns = without_dropped(read_columns, parse_rules(settings.drop), reading)
            table = gather(checked_tables(read_columns, others, reading), [*reading.required, DOMAIN])
    except DataError as error:
        if settings.kind or reading.positions or not reading.names:
            raise
        raise DataError(f"{error} For a table of attributes, give --kind=item or --kind=user.") from None
    if not len(table):
        raise DataError(" ".join([f"{reading.label} has no usable rows.", *reading.notes]))
    for field in reading.required:
        check_ids(field, table[field].chunk(0).dictionary, reading)
    return table, attributes


def _note_unused_columns(reading: Reading, used: list[int]) -> None:
    unused = [reading.names[place] for place in reading.unused if place not in used]
    if not unused:
        return
    reading.notes.append(f"Columns not used: {listed(unused)}.")
    if RATING in reading.optional and set(candidates(reading.names, EVENT, reading)) & set(reading.unused):
        reading.notes.append(f"All events count alike. To tell them apart, give --event_weights={EXAMPLE}.")
    for field in (RATING, TIME):
        word = WORDS[field]
        if field in reading.optional and field not in reading.positions:
            reading.notes.append(
                f"No {word} was read. If one of those is the {word}, give --{word}_column=NAME."
            )


def _domains(
    table: pa.Table, domain: str | None, settings: ConvertOptions, reading: Reading
) -> Iterator[tuple[str, pa.Table]]:
    if DOMAIN not in table.column_names:
        yield str(domain), table
        return
    names, numbers = table[DOMAIN].chunk(0).dictionary.to_pylist(), numbers_of(table[DOMAIN])
    table = table.drop_columns([DOMAIN])
    if domain is None:
        _check_split(names, reading)
        for name in sorted(names):
            yield name, table.filter(numbers == names.index(name))
    elif settings.domain_column is not None:
        if domain not in names:
            raise unknown(f"domain of {reading.label}", domain, names)
        rows = table.filter(numbers == names.index(domain))
        reading.dropped.update(other_domain=len(table) - len(rows))
        yield domain, rows
    elif len(names) == 1:
        yield domain, table
    else:
        raise DataError(
            f"{reading.label} has a domain column with {listed(names, 5)}. Leave --domain out to split it, "
            "add --domain_column=domain to take that domain's rows, or --domain_column=none to take all."
        )


def _check_split(names: list[str], reading: Reading) -> None:
    if len(names) > MOST_DOMAINS:
        raise DataError(
            f"{reading.label} would split into {len(names):,} domains. Check --domain_column=NAME."
        )
    folders: dict[str, str] = {}
    for name in names:
        check_domain_name(name)
        if (twin := folders.setdefault(name.casefold(), name)) != name:
            raise DataError(f"{reading.label} has the domains {twin!r} and {name!r}. Spell each in one way.")
