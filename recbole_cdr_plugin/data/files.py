"""A folder of atomic files, read under the run's field names, separator and encoding."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from recbole_cdr_plugin.core.atomic import atomic_path
from recbole_cdr_plugin.settings.recbole_cdr import OwnFilesConfig
from recbole_cdr_plugin.settings.run import DomainsConfig, FilesConfig
from recbole_cdr_plugin.tables.atomic import read_atomic, read_header


@dataclass(frozen=True)
class AtomicFiles:
    root: Path
    config: FilesConfig

    def of(self, domain: str) -> "AtomicFiles":
        """A domain may have a folder and field names of its own."""
        if (own := (getattr(self.config, "domain_settings", None) or {}).get(domain)) is None:
            return self
        config = OwnFilesConfig.of(own)
        return AtomicFiles(Path(config.data_path).expanduser().absolute(), config)

    def path(self, domain: str, suffix: str = "inter") -> Path:
        return atomic_path(self.of(domain).root, domain, suffix)

    def header(self, path: Path) -> dict[str, str]:
        return read_header(path, self.config.field_separator, self.config.encoding or "utf-8")

    def read(self, path: Path, fields: Collection[str]) -> pa.Table:
        config = self.config
        return read_atomic(
            path, fields, config.field_separator, config.encoding or "utf-8", config.TIME_FIELD or ""
        )


def input_files(settings: Mapping[str, Any]) -> tuple[list[Path], list[Path]]:
    """A cross-domain run's `.inter` files, and its link files."""
    config = DomainsConfig.of(settings)
    files = AtomicFiles(Path(config.data_path).expanduser(), config)
    return [files.path(name) for name in (*config.sources, config.target_domain)], [*config.links.values()]


def file_stamp(path: Path) -> tuple[int, ...]:
    """The change time tells of a rewrite even when size and modification time were kept."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
