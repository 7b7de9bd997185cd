"""One file over HTTP. It has its own name only once it is whole, and a broken transfer resumes."""

import os
import re
import time
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from tqdm import tqdm

CHUNK_BYTES = 1 << 18
TIMEOUT_SECONDS = 30
# Before each further try that follows one with no progress.
PAUSES_SECONDS = (0.5, 2.0)
LONGEST_PAUSE_SECONDS = 60


class FetchError(Exception):
    """Says why in a few words. What has arrived stays on disk for the next try."""


def fetch(url: str, path: Path, show_progress: bool) -> None:
    partial, version = (path.with_name(f"{path.name}.{suffix}") for suffix in ("part", "version"))
    pauses, furthest = list(PAUSES_SECONDS), _size(partial)
    with tqdm(desc=path.name, unit="B", unit_scale=True, disable=not show_progress) as bar:
        while True:
            try:
                _transfer(url, partial, version, bar)
                break
            except (OSError, HTTPException, ValueError) as error:
                if _size(partial) > furthest:
                    pauses, furthest = list(PAUSES_SECONDS), _size(partial)
                elif pauses and _may_pass(error, partial):
                    time.sleep(max(pauses.pop(0), _pause_asked(error)))
                else:
                    raise FetchError(str(error.reason if type(error) is URLError else error)) from None
    os.replace(partial, path)
    version.unlink(missing_ok=True)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _pause_asked(error: Exception) -> float:
    """A busy server's Retry-After, which is a number of seconds or a date."""
    asked = error.headers.get("Retry-After", "").strip() if isinstance(error, HTTPError) else ""
    if date := parsedate_tz(asked):
        return min(mktime_tz(date) - time.time(), LONGEST_PAUSE_SECONDS)
    return min(float(asked), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else 0


def _may_pass(error: Exception, partial: Path) -> bool:
    """A server that was never reached is not waited for, so that the offline message comes at once."""
    if isinstance(error, HTTPError):
        return error.code >= 500 or error.code in (408, 429)
    return _size(partial) > 0 or not isinstance(error, URLError | ValueError)


def _transfer(url: str, partial: Path, version: Path, bar: tqdm) -> None:
    with _request_rest(url, partial, version) as response:
        start, total = _extent(response)
        if start not in (0, _size(partial)):
            partial.unlink(missing_ok=True)
            raise HTTPException("the server sent another part of the file than was asked for")
        bar.reset(total)
        bar.update(start)
        with open(partial, "ab" if start else "wb") as file:
            if not start:
                version.write_text(_version_of(response), encoding="utf-8")
            while chunk := response.read(CHUNK_BYTES):
                file.write(chunk)
                bar.update(len(chunk))
            file.flush()
            os.fsync(file.fileno())
    if total is not None and _size(partial) != total:
        raise HTTPException(f"the connection closed after {_size(partial):,} of {total:,} bytes")


def _request_rest(url: str, partial: Path, version: Path) -> HTTPResponse:
    """With If-Range, a server whose file has changed sends all of it and not a tail that would not fit."""
    headers = {"Range": f"bytes={_size(partial)}-"} if _size(partial) else {}
    if headers and _size(version):
        headers["If-Range"] = version.read_text(encoding="utf-8")
    try:
        return urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if error.code != 416 or not headers:
            raise
    return urlopen(url, timeout=TIMEOUT_SECONDS)  # what is here is no shorter than the file, so start again


def _extent(response: HTTPResponse) -> tuple[int, int | None]:
    """Where the body starts within the file, and the file's size if the server says."""
    part = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    if response.status == 206:
        return (int(part[1]), int(part[2])) if part else (-1, None)
    length = response.headers.get("Content-Length")
    return 0, int(length) if length else None


def _version_of(response: HTTPResponse) -> str:
    tag = response.headers.get("ETag", "")
    return (
        tag if tag.startswith('"') else response.headers.get("Last-Modified", "")
    )  # If-Range takes no weak tag
