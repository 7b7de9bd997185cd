"""Several domains' atomic files or DataFrames under one numbering of users."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.converters.download import ensure_domains
from recbole_cdr_plugin.core.atomic import EVENT, EVENT_WEIGHT, ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, unknown
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.vocabulary import LooseVocabulary, Vocabulary
from recbole_cdr_plugin.data.events import EventScale, check_event_settings, event_scale
from recbole_cdr_plugin.data.files import AtomicFiles, file_stamp
from recbole_cdr_plugin.data.linking import check_spellings
from recbole_cdr_plugin.data.own_files import filtered, linked
from recbole_cdr_plugin.settings.recbole_cdr import OwnFilesConfig
from recbole_cdr_plugin.settings.run import DomainsConfig
from recbole_cdr_plugin.tables.events import weights_of
from recbole_cdr_plugin.tables.reader import read_table

LARGEST_RATING = 1e15
Columns = dict[str, pa.Array]  # by the usual field names, with the ids dictionary-encoded


@dataclass(frozen=True)
class Domain:
    name: str
    items: Vocabulary
    log: Interactions  # with its repeats; ones where there are neither ratings nor events
    has_ratings: bool
    events: EventScale | None = None
    is_listed: np.ndarray | bool = False  # which items the `.item` file adds, whether they have rows or not

    @cached_property
    def interactions(self) -> Interactions:
        """One for each user and item: the strongest event, or else the latest row."""
        return self.log.strongest() if self.events else self.log.latest()

    @property
    def counts(self) -> dict[str, Any]:
        users, items = (int(np.count_nonzero(n)) for n in (self.log.counts, self.log.item_counts))
        sizes = {"users": users, "items": items, "rows": len(self.interactions)}
        return {"name": self.name, **sizes, "repeats_dropped": len(self.log) - len(self.interactions)}

    def before(self, cut: float) -> "Domain":
        assert self.log.times is not None
        return replace(self, log=self.log.where(self.log.times < cut))

    def compacted(self, users: np.ndarray) -> "Domain":
        """With these user numbers alone, and without the items that have no row and are not listed."""
        items = np.flatnonzero((self.log.item_counts > 0) | self.is_listed)
        numbers = np.zeros(len(self.items), np.int32)
        numbers[items] = np.arange(1, len(items) + 1)
        log = self.log.take(users)
        log = replace(log, items=numbers[log.items], n_items=len(items) + 1)
        return replace(self, items=Vocabulary(self.items.ids.take(items - 1)), log=log, is_listed=False)


@dataclass(frozen=True)
class Domains:
    users: Vocabulary
    sources: tuple[Domain, ...]
    target: Domain

    @cached_property
    def shares_users(self) -> bool:
        return any((source.log.counts * self.target.log.counts).any() for source in self.sources)

    def before(self, cut: float) -> "Domains":
        return Domains(
            self.users, tuple(source.before(cut) for source in self.sources), self.target.before(cut)
        )

    def compacted(self) -> "Domains":
        """Without the users and items that have no row."""
        every = (*self.sources, self.target)
        users = np.flatnonzero(sum(domain.log.counts for domain in every))
        *sources, target = (domain.compacted(np.r_[0, users]) for domain in every)
        return Domains(type(self.users)(self.users.ids.take(users - 1)), tuple(sources), target)

    def shuffled(self, seed: int) -> "Domains":
        """A control: users swap their source rows, among those with target rows and among those without."""
        random = np.random.RandomState(seed)  # its own, so that the split stays that of the real run
        donors, in_target = np.arange(len(self.users)), self.target.log.counts > 0
        in_source = np.any([source.log.counts > 0 for source in self.sources], axis=0)
        for group in (in_source & in_target, in_source & ~in_target):
            donors[group] = random.permutation(donors[group])
        return replace(
            self, sources=tuple(replace(source, log=source.log.take(donors)) for source in self.sources)
        )


_last_loaded: dict[Any, Domains] = {}  # a grid's cells, and a run that loads ahead, ask for the same again


def load_domains(config: DomainsConfig, root: Path, frames: Mapping[str, Any], with_unrated: bool) -> Domains:
    """The domains that the config names, downloaded first if need be.

    Args:
        config: Their names and field names.
        root: The folder of their atomic files.
        frames: DataFrames that stand in for files, by name.
        with_unrated: Whether the target also has the items that only its `.item` file lists.
    """
    files, names = AtomicFiles(root.absolute(), config), [*config.sources, config.target_domain]
    ensure_domains({**config.model_dump(), "data_path": root})
    paths = [_existing(files, name) for name in names if name not in frames]
    listed = files.path(config.target_domain, "item")
    unrated = listed if with_unrated and listed.exists() and config.target_domain not in frames else None
    unrated = None if config.domain_settings else unrated
    read = [*paths, *config.links.values(), unrated]
    stamps = [(path, file_stamp(path)) for path in read if path and path.exists()]
    key = repr([stamps, config.fields, config.model_dump(exclude={"data_path", "load_col"})])
    if frames:
        return _load(files, names, frames, unrated, config)
    if key not in _last_loaded:
        _last_loaded.clear()
        _last_loaded[key] = _load(files, names, frames, unrated, config)
    return _last_loaded[key]


def _existing(files: AtomicFiles, name: str) -> Path:
    path = files.path(name)
    if not path.is_file():
        error = unknown(
            "domain", name, [found.parent.name for found in files.of(name).root.glob("*/*.inter")]
        )
        raise DataError(f"{error} There is no {path}; `cdr convert FILE --domain={name}` writes it.")
    return path


def _load(
    files: AtomicFiles,
    names: list[str],
    frames: Mapping[str, Any],
    unrated: Path | None,
    config: DomainsConfig,
) -> Domains:
    matching = config.user_matching

    def read(name: str) -> pa.Table:
        own = files.of(name)
        table = _frame_table(frames[name], files) if name in frames else _file_table(own.path(name), own)
        if not len(table):
            raise DataError(f"{name} has no rows.")
        return (
            filtered(table, own.path(name), own, own.config)
            if isinstance(own.config, OwnFilesConfig)
            else table
        )

    def encoded(table: pa.Table) -> Columns:
        columns = {field: table[field].combine_chunks() for field in table.column_names}
        return columns | {field: columns[field].dictionary_encode() for field in (USER, ITEM)}

    with ThreadPoolExecutor() as pool:
        tables = list(pool.map(read, names))
        for field, path in config.links.items():
            tables[0] = linked(tables[0], tables[-1], field, path, (files.of(names[0]), files.of(names[-1])))
        tables = list(pool.map(encoded, tables))
        ids = [table[USER].dictionary for table in tables]
        if matching is None:
            for source_ids in ids[:-1]:
                check_spellings(source_ids, ids[-1])
        users = (LooseVocabulary if matching == "loose" else Vocabulary).sorted(*ids)
        more_items = [[] for _ in names]  # type: ignore[var-annotated]
        if unrated:
            more_items[-1] = [
                ids.combine_chunks() for ids in files.read(unrated, [files.config.ITEM_ID_FIELD])
            ]
        scales = [event_scale(name, table, config) for name, table in zip(names, tables)]
        check_event_settings(scales, config)
        *sources, target = pool.map(_domain, names, tables, [users] * len(names), more_items, scales)
    del tables
    pa.default_memory_pool().release_unused()
    return Domains(users, tuple(sources), target)


def _frame_table(frame: Any, files: AtomicFiles) -> pa.Table:
    fields = files.config.fields
    frame = frame.rename(columns={name: field for field, name in fields.items()})
    optional = [field for field in (RATING, TIME) if field in fields]
    return read_table(frame, [USER, ITEM], optional + [EVENT] * _has_events(frame.columns, files))


def _has_events(names: Collection[str], files: AtomicFiles) -> bool:
    return EVENT in names and bool(getattr(files.config, "event_weights", None))


def _file_table(path: Path, files: AtomicFiles) -> pa.Table:
    fields, header = files.config.fields, files.header(path)
    for field, name in fields.items():
        wanted, is_needed = (
            "token" if field in (USER, ITEM) else "float",
            field in (USER, ITEM) or name != field,
        )
        if header.get(name, None if is_needed else wanted) != wanted:
            raise DataError(f"{path} has no {name}:{wanted} column. It has {', '.join(header)}.")
    if EVENT in header and EVENT_WEIGHT in header:
        fields = fields | {EVENT: EVENT, EVENT_WEIGHT: EVENT_WEIGHT}
    elif _has_events(header, files):
        fields = fields | {EVENT: EVENT}
    read = files.read(path, list(fields.values()))
    table = pa.table({field: read[name] for field, name in fields.items() if name in header})
    flaws = {f"no {fields[field]}": pc.equal(table[field], "") for field in (USER, ITEM)}
    if RATING in table.column_names:
        is_number = pc.less(pc.abs(table[RATING]), LARGEST_RATING).fill_null(False)
        flaws["a rating that is no number"] = pc.invert(is_number)
    for flaw, found in flaws.items():
        if pc.any(found).as_py():
            raise DataError(f"{path}, line {pc.index(found, True).as_py() + 2}, has {flaw}.")
    return table


def _domain(
    name: str, table: Columns, users: Vocabulary, more_items: list[pa.Array], events: EventScale | None
) -> Domain:
    items = Vocabulary.sorted(table[ITEM].dictionary, *more_items)

    def numbers(field: str, vocabulary: Vocabulary) -> np.ndarray:
        return vocabulary.encode(table[field].dictionary)[table[field].indices.to_numpy()]

    values = table[RATING].to_numpy() if RATING in table else np.ones(len(table[USER]))
    if events:
        values = weights_of(pa.chunked_array([table[EVENT]]), events.weights, name)
    times = table[TIME].to_numpy(zero_copy_only=False) if TIME in table else None
    entries, shape = (numbers(USER, users), numbers(ITEM, items), values), (len(users), len(items))
    log = Interactions.from_entries(*entries, shape, times, keep_repeats=True)
    is_listed = np.zeros(len(items), bool)
    for ids in more_items:
        is_listed[items.encode(ids)] = True
    domain = Domain(name, items, log, RATING in table and not events, events, is_listed)
    domain.interactions  # noqa: B018  (worked out in this thread, while torch is imported)
    return domain
