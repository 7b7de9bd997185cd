"""Digests of everything that a cell's figures depend on. A record is reused only under an equal one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.benchmark.grid import FILE_KEYS, Cell
from recbole_cdr_plugin.converters.download import ensure_domains
from recbole_cdr_plugin.core.atomic import held_out_path
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.data.files import file_stamp, input_files
from recbole_cdr_plugin.settings.files import PACKAGE
from recbole_cdr_plugin.settings.models import find_model, source_file

LIBRARIES = ("recbole", "torch", "numpy", "scipy", "pandas", "numba")
# These say where things are, and the files' contents count in their place.
PLACES = ("data_path", "downloads", "gpu_id", "unused_settings")


def with_keys(cells: list[Cell]) -> list[Cell]:
    """Downloads what is missing first, since a key needs the files."""
    keyed, versions = [], library_versions()
    for cell in cells:
        ensure_domains(cell.settings | {"show_progress": True})
        inputs = inputs_digest(cell.settings)
        places = (*PLACES, *_file_keys(cell.settings))
        settings = {key: value for key, value in cell.settings.items() if key not in places}
        keyed.append(replace(cell, key=_digest([settings, cell.search, inputs, versions]), inputs=inputs))
    return keyed


def _file_keys(settings: Mapping[str, Any]) -> list[str]:
    return [key for key in FILE_KEYS if isinstance(settings.get(key), str)]


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def inputs_digest(settings: Mapping[str, Any]) -> str:
    files: list[Path | None] = []
    domains, links = input_files(settings)
    for ratings in domains:
        if not ratings.is_file():
            raise DataError(f"There is no {ratings}; `cdr convert FILE --domain={ratings.stem}` writes it.")
        files += [ratings, ratings.with_suffix(".item"), ratings.with_suffix(".user")]
    files = [path if path and path.is_file() else None for path in (*files, *links)]
    for key in _file_keys(settings):
        files.append(path := held_out_path(settings[key], domains[-1].parent))
        if not path.is_file():
            raise DataError(f"There is no file {settings[key]}, which {key} names.")
    if ":" in settings["model"] and (code := source_file(find_model(settings["model"]).load())).is_file():
        files.append(code)
    contents = [path and _file_digest(path, file_stamp(path)) for path in files]
    return _digest([code_digest(), contents])


@cache
def code_digest() -> str:
    """Of the sources, not of the version number, which a checkout keeps while it changes."""
    files = sorted(PACKAGE.rglob("*.py"), key=Path.as_posix)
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
