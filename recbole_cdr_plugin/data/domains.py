"""Several domains' atomic files under one numbering of users."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.converters.download import ensure_domains
from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER, atomic_path
from recbole_cdr_plugin.core.defaults import source_names
from recbole_cdr_plugin.core.errors import DataError, SettingsError, unknown
from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.core.vocabulary import LooseVocabulary, Vocabulary
from recbole_cdr_plugin.data.linking import check_spellings
from recbole_cdr_plugin.tables.atomic import read_atomic


@dataclass(frozen=True)
class Domain:
    name: str
    items: Vocabulary
    rows: Rows  # ones where the file has no ratings
    has_ratings: bool
    repeats_dropped: int


@dataclass(frozen=True)
class Domains:
    users: Vocabulary
    sources: tuple[Domain, ...]
    target: Domain


def domains_of(settings: Mapping[str, Any], data_path: Path) -> Domains:
    """The domains that the settings name, downloaded first if need be. The last two loads are kept."""
    return _load(*_files(settings, data_path))


def load_ahead(settings: Mapping[str, Any], data_path: Path) -> Future[Domains]:
    """Start loading in a thread, to be done by the time torch and RecBole are imported."""
    import pandas  # noqa: F401  (pyarrow would import it in the thread, in a race with RecBole)

    return ThreadPoolExecutor(1).submit(_load, *_files(settings, data_path))


def _files(settings: Mapping[str, Any], data_path: Path) -> tuple[Any, ...]:
    names = [*source_names(settings), str(settings.get("target_domain"))]
    if len(names) < 2 or not settings.get("target_domain"):
        raise SettingsError("Both source_domain and target_domain must be set.")
    if len(set(names)) < len(names):
        raise SettingsError("A domain cannot be a source twice, or both source and target.")
    ensure_domains({**settings, "data_path": data_path})
    files = tuple(_existing(data_path, name) for name in names)
    listed = atomic_path(data_path, names[-1], "item")  # FM also scores items that only this file has
    unrated = listed if settings.get("base_model") == "FM" and listed.exists() else None
    return (
        files,
        unrated,
        settings.get("user_matching"),
        tuple(file_stamp(path) for path in (*files, unrated) if path),
    )


def file_stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _existing(data_path: Path, name: str) -> Path:
    path = atomic_path(data_path, name)
    if not path.is_file():
        error = unknown("domain", name, [found.parent.name for found in data_path.glob("*/*.inter")])
        raise DataError(f"{error} There is no {path}; `cdr convert FILE --domain={name}` writes it.")
    return path.absolute()


@lru_cache(maxsize=2)
def _load(files: tuple[Path, ...], unrated: Path | None, matching: str | None, _stamps: object) -> Domains:
    with ThreadPoolExecutor() as pool:
        tables = list(pool.map(_read, files))
        ids = [table[USER].dictionary for table in tables]
        if matching is None:
            for source_ids in ids[:-1]:
                check_spellings(source_ids, ids[-1])
        users = (LooseVocabulary if matching == "loose" else Vocabulary).sorted(*ids)
        extras = [None] * (len(files) - 1) + [unrated]
        *sources, target = pool.map(_domain, files, tables, [users] * len(files), extras)
    del tables
    pa.default_memory_pool().release_unused()
    return Domains(users, tuple(sources), target)


def _read(path: Path) -> dict[str, pa.Array]:
    table = read_atomic(path, (USER, ITEM, RATING, TIME))
    for name in (USER, ITEM):
        if name not in table.column_names or table[name].type != pa.string():
            raise DataError(f"{path} has no {name}:token column.")
    if not len(table):
        raise DataError(f"{path} has no rows.")
    columns = {name: table[name].dictionary_encode().combine_chunks() for name in (USER, ITEM)}
    for name in {RATING, TIME} & set(table.column_names):
        if table[name].type != pa.float64():
            raise DataError(f"{path}: {name} must have the type float.")
        columns[name] = table[name].combine_chunks()
    flaws = {f"no {name}": pc.equal(table[name], "") for name in (USER, ITEM)}
    if RATING in columns:
        flaws["a rating that is no number"] = pc.invert(pc.less(pc.abs(columns[RATING]), 1e15)).fill_null(
            True
        )
    for flaw, found in flaws.items():
        if pc.any(found).as_py():
            raise DataError(f"{path}, line {pc.index(found, True).as_py() + 2}, has {flaw}.")
    return columns


def _domain(path: Path, table: dict[str, pa.Array], users: Vocabulary, unrated: Path | None) -> Domain:
    listed = read_atomic(unrated, [ITEM]).columns if unrated else []
    items = Vocabulary.sorted(table[ITEM].dictionary, *(column.combine_chunks() for column in listed))
    owners, columns = (
        numbering.encode(table[name].dictionary)[table[name].indices.to_numpy()]
        for name, numbering in ((USER, users), (ITEM, items))
    )
    values = table[RATING].to_numpy() if RATING in table else np.ones(len(owners))
    times = table[TIME].to_numpy(zero_copy_only=False) if TIME in table else None
    rows = Rows.from_entries(owners, columns, values, (len(users), len(items)), times)
    return Domain(path.stem, items, rows, RATING in table, len(owners) - len(rows))
