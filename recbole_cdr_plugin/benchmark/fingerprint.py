"""Digests of everything that a cell's figures depend on. A record is reused only under an equal one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.benchmark.grid import Cell
from recbole_cdr_plugin.converters.download import ensure_domains
from recbole_cdr_plugin.core.atomic import atomic_path
from recbole_cdr_plugin.core.defaults import PACKAGE, PROPERTIES, source_names
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.data.domains import file_stamp

LIBRARIES = ("recbole", "torch", "numpy", "scipy", "pandas", "numba")
# These say where things are, and the files' contents count in their place.
PLACES = ("data_path", "downloads", "gpu_id")


def with_keys(cells: list[Cell]) -> list[Cell]:
    """Downloads what is missing first, since a key needs the files."""
    keyed, versions = [], library_versions()
    for cell in cells:
        ensure_domains(cell.settings | {"show_progress": True})
        inputs = inputs_digest(cell.settings)
        settings = {key: value for key, value in cell.settings.items() if key not in PLACES}
        if isinstance(settings.get("test_users"), str):
            del settings["test_users"]
        keyed.append(replace(cell, key=_digest([settings, inputs, versions]), inputs=inputs))
    return keyed


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def inputs_digest(settings: Mapping[str, Any]) -> str:
    files: list[Path | None] = []
    for domain in [*source_names(settings), str(settings["target_domain"])]:
        ratings, *others = (atomic_path(settings["data_path"], domain, s) for s in ("inter", "item", "user"))
        if not ratings.is_file():
            raise DataError(f"There is no {ratings}; `cdr convert FILE --domain={domain}` writes it.")
        files += [ratings, *(path if path.is_file() else None for path in others)]
    if isinstance(settings.get("test_users"), str):
        files.append(Path(settings["test_users"]))
        if not Path(settings["test_users"]).is_file():
            raise DataError(f"There is no file {settings['test_users']}, which test_users names.")
    # The change time tells of a rewrite even when size and modification time were kept.
    contents = [path and _file_digest(path, (file_stamp(path), path.stat().st_ctime_ns)) for path in files]
    return _digest([code_digest(), contents])


@cache
def code_digest() -> str:
    """Of the sources and defaults, not of the version number, which a checkout keeps while it changes."""
    files = sorted([*PACKAGE.rglob("*.py"), *PROPERTIES.rglob("*.yaml")], key=Path.as_posix)
    return _digest([path.read_text("utf-8") for path in files])


@cache
def _file_digest(path: Path, _stamp: object) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=list).encode()).hexdigest()[:32]
