"""Makes the atomic files of domains that a task's `downloads` describe."""

import logging
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from recbole_cdr_plugin.core.atomic import atomic_path
from recbole_cdr_plugin.core.errors import DataError, SettingsError, unknown
from recbole_cdr_plugin.core.files import write_text

COUNTS = ("users", "items", "ratings")

HELD_OUT = ("valid", "test")  # with either address, the domain is a published split
KEYS = ("url", *COUNTS, *HELD_OUT, "shared_below")
logger = logging.getLogger("recbole_cdr_plugin")


def ensure_domains(settings: Mapping[str, Any]) -> None:
    """Download and convert each of the run's domains that has an entry in `downloads` and no `.inter`.

    `settings` are the run's. Raises SettingsError for a wrong entry, and DataError if a file fails.
    """
    downloads = settings.get("downloads") or {}
    if not isinstance(downloads, Mapping):
        raise SettingsError("downloads must map each domain to its url.")
    sources = settings.get("source_domain") or []
    domains = [*(sources if isinstance(sources, list | tuple) else [sources]), settings.get("target_domain")]
    data_path = Path(settings.get("data_path") or "atomic_data").expanduser()
    missing = {
        str(domain): _checked(str(domain), downloads[domain])
        for domain in domains
        if domain in downloads and not atomic_path(data_path, str(domain)).exists()
    }
    if missing:
        _make_domains(missing, data_path, bool(settings.get("show_progress", True)))


def _checked(domain: str, entry: Any) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping) or _file_name(entry) in ("", ".."):
        raise SettingsError(f"downloads needs a url for {domain} that ends in a file's name.")
    for key, value in entry.items():
        if key not in KEYS:
            raise unknown(f"key in the download of {domain}", key, KEYS)
        if key in (*COUNTS, "shared_below") and not isinstance(value, int):
            raise SettingsError(f"The {key} of {domain} in downloads must be a whole number, not {value!r}.")
    return entry


def _file_name(entry: Mapping[str, Any]) -> str:
    return PurePosixPath(urlsplit(str(entry.get("url", ""))).path).name


def _make_domains(entries: Mapping[str, Mapping[str, Any]], data_path: Path, show_progress: bool) -> None:
    from filelock import FileLock

    from recbole_cdr_plugin.converters.writer import check_domain_name

    failures: list[str] = []
    for domain, entry in entries.items():
        check_domain_name(domain)
        folder = data_path / domain
        folder.mkdir(parents=True, exist_ok=True)
        # Runs that start together would otherwise append to one partial file.
        with FileLock(folder / ".download.lock"):
            if atomic_path(data_path, domain).exists():
                continue
            files = _files(entry, folder)
            missed = [
                _fetch(entry[key], path, show_progress) for key, path in files.items() if not path.exists()
            ]
            failures += filter(None, missed)
            if not any(missed):
                _convert(files, domain, entry, data_path)
    if failures:
        raise DataError(
            "The download failed. Run again to resume it, or fetch each file yourself:" + "".join(failures)
        )


def _files(entry: Mapping[str, Any], folder: Path) -> dict[str, Path]:
    """By the key of their address. A published split's files have the same names in every domain."""
    name = _file_name(entry)
    held_out = {key: folder / f"{key}.txt" for key in HELD_OUT if key in entry}
    return {"url": (None if held_out else _own_copy(name, folder)) or folder / name, **held_out}


def _fetch(url: str, path: Path, show_progress: bool) -> str | None:
    """Returns what went wrong, if anything."""
    from recbole_cdr_plugin.converters.fetch import FetchError, fetch

    logger.info("Downloading %s", url)
    try:
        fetch(url, path, show_progress)
    except FetchError as error:
        return f"\n  {path.name} ({error})\n    from {url}\n    to   {path.absolute()}"
    return None


def _own_copy(name: str, folder: Path) -> Path | None:
    """Browsers often unpack a .gz as they save it."""
    places = (
        place / each for place in (folder, folder.parent, Path()) for each in (name, name.removesuffix(".gz"))
    )
    return next((path for path in places if path.is_file()), None)


def _convert(files: Mapping[str, Path], domain: str, entry: Mapping[str, Any], data_path: Path) -> None:
    from recbole_cdr_plugin.converters.convert import convert
    from recbole_cdr_plugin.converters.published_splits import read_pairs

    raw = files["url"]
    logger.info("Converting %s", raw)
    try:
        tables = {
            key: read_pairs(path, domain, entry.get("shared_below"))
            for key, path in files.items()
            if len(files) > 1
        }
        for key in tables.keys() & set(HELD_OUT):
            write_text(data_path / domain / f"{domain}.{key}.csv", tables[key].to_csv(index=False))
        report = convert(tables.get("url", raw), domain, data_path)
    except DataError as error:
        raise DataError(
            f"{error}\nIf {raw} is a broken copy, delete it, and it is downloaded again."
        ) from None
    logger.info("%s", report)
    written = report.written[domain]
    found = dict(zip(COUNTS, (written.users, written.items, written.rows)))
    published = {key: entry[key] for key in COUNTS if key in entry}
    differences = [
        f"{found[key]:,} {key}, not {count:,}" for key, count in published.items() if found[key] != count
    ]
    if differences:
        logger.warning("%s differs from the published data: it has %s.", domain, "; ".join(differences))
    elif published:
        logger.info("%s has the published numbers of %s.", domain, ", ".join(published))
