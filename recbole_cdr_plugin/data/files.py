"""A folder of atomic files, read under the run's field names, separator and encoding."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from recbole_cdr_plugin.core.atomic import atomic_path
from recbole_cdr_plugin.settings.run import FilesConfig
from recbole_cdr_plugin.tables.atomic import read_atomic, read_header


@dataclass(frozen=True)
class AtomicFiles:
    root: Path
    config: FilesConfig

    def path(self, domain: str, suffix: str = "inter") -> Path:
        return atomic_path(self.root, domain, suffix)

    def header(self, path: Path) -> dict[str, str]:
        return read_header(path, self.config.field_separator, self.config.encoding or "utf-8")

    def read(self, path: Path, fields: Collection[str]) -> pa.Table:
        config = self.config
        return read_atomic(
            path, fields, config.field_separator, config.encoding or "utf-8", config.TIME_FIELD or ""
        )


def file_stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
