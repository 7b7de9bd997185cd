"""A benchmark's folder: a file for each finished cell, and a manifest of the grid's cells."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from recbole_cdr_plugin.benchmark.labels import Label
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.files import replacing, write_text

MANIFEST = "benchmark.json"
FORMAT = 1


@dataclass(frozen=True)
class Record:
    """What is kept of a cell: its result as JSON, and the arrays behind the statistics and pictures."""

    result: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def to_bytes(self) -> bytes:
        text, file = json.dumps(self.result, default=float).encode(), io.BytesIO()
        entries: dict[str, Any] = {"result": np.frombuffer(text, np.uint8), **self.arrays}
        np.savez(file, **entries)
        return file.getvalue()


def save_record(folder: Path, key: str, content: bytes) -> None:
    with replacing(_record_path(folder, key)) as partial:
        partial.write_bytes(content)


def load_record(folder: Path, key: str) -> Record | None:
    """None if it is missing or damaged; the cell then counts as not run."""
    try:
        with open(_record_path(folder, key), "rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        return Record(json.loads(arrays.pop("result").tobytes()), arrays)
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
        return None


def _record_path(folder: Path, key: str) -> Path:
    return folder / "cells" / f"{key}.npz"


@dataclass
class Manifest:
    name: str
    metric: str
    is_warm: bool
    versions: dict[str, str]
    keys: dict[Label, str]
    failures: dict[str, str] = field(default_factory=dict)  # key to cause
    table_metrics: list[str] = field(default_factory=list)
    published: dict[str, Any] = field(default_factory=dict)  # by task

    def save(self, folder: Path) -> None:
        content = {"format": FORMAT, **vars(self)}
        content["keys"] = [{**asdict(label), "key": key} for label, key in self.keys.items()]
        write_text(folder / MANIFEST, json.dumps(content, indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise DataError(f"{folder} holds no {MANIFEST}. Give the folder that `cdr benchmark` wrote.")
        try:
            content = json.loads(path.read_bytes())
            if content.pop("format") == FORMAT:
                cells = [(cell.pop("key"), Label(**cell)) for cell in content.pop("keys")]
                return cls(**content, keys={label: key for key, label in cells})
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise DataError(f"{path} is damaged or of another version. Run `cdr benchmark` again.")
