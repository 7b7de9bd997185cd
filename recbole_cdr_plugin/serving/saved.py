"""The saved model: model.safetensors and model.json. Reading it needs neither torch nor pickle."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.errors import SavedModelError
from recbole_cdr_plugin.core.files import flush_to_disk, replacing, write_text
from recbole_cdr_plugin.core.folder import CHECKPOINT, DESCRIPTION, WEIGHTS, run_file
from recbole_cdr_plugin.serving.migration import from_format_1
from recbole_cdr_plugin.serving.snapshot import Arrays, Snapshot

FORMAT_VERSION = 2
TRIES = 5  # each is undone only by a whole new run that ends meanwhile
ALIGNMENT = 64  # bytes; torch's products differ in their last bits on arrays that are not aligned
DTYPES = {"BOOL": "?"} | {  # from safetensors' names to NumPy's
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "FIU" for bits in (8, 16, 32, 64)
}


def save(snapshot: Snapshot, folder: Path) -> None:
    with replacing(folder / WEIGHTS) as partial:
        try:
            save_file(
                {name: np.asarray(array, order="C") for name, array in snapshot.arrays.items()}, partial
            )
        except SafetensorError as error:
            raise OSError(f"{WEIGHTS} cannot be written: {error}") from None
        partial.chmod(folder.parent.stat().st_mode & 0o666)  # safetensors lets only the owner read
        with ThreadPoolExecutor(1) as beside:  # while the disk is busy
            weights_digest = beside.submit(_file_digest, partial)
            flush_to_disk(partial)
    versions = {"format_version": FORMAT_VERSION, "written_by": __version__}
    description = versions | snapshot.description | {"weights_sha256": weights_digest.result()}
    write_text(
        folder / DESCRIPTION, json.dumps(description | {"sha256": _digest(description)}, indent=1) + "\n"
    )


def load_snapshot(folder: Path) -> Snapshot:
    """A description and its own arrays in memory, also while a new run is taking the folder over."""
    for _ in range(TRIES):
        with suppress(FileNotFoundError):
            description, content = _read_description(folder), np.fromfile(run_file(folder, WEIGHTS), np.uint8)
            if hashlib.sha256(content.data).hexdigest() == description["weights_sha256"]:
                parts = description, _arrays_in(content)
                return Snapshot(*(from_format_1(*parts) if description["format_version"] == 1 else parts))
    raise SavedModelError(
        f"{folder / WEIGHTS} is missing, truncated or altered: its checksum is not the saved one."
    )


def _arrays_in(content: np.ndarray) -> Arrays:
    """Those of a safetensors file. The library's own reader stops all threads, and so a server's answers."""
    header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header, body = json.loads(content[8:header_end].tobytes()), content[header_end:]
    header.pop("__metadata__", None)
    # One block goes back to the system whole when a server drops the model.
    block = np.empty(len(body) + ALIGNMENT * len(header), np.uint8)
    arrays, start = {}, 0
    for name, entry in header.items():
        stored = body[slice(*entry["data_offsets"])]
        own = block[start : start + len(stored)]
        own[:] = stored
        arrays[name] = own.view(DTYPES[entry["dtype"]]).reshape(entry["shape"])
        start += ALIGNMENT * ceil(len(stored) / ALIGNMENT)
    return arrays


def _read_description(folder: Path) -> dict[str, Any]:
    path = run_file(folder, DESCRIPTION)
    if not (path.is_file() or (folder / DESCRIPTION).is_file()):
        is_stock = run_file(folder, CHECKPOINT).exists()
        reason = "RecBole's own models are not served" if is_stock else "it is no finished run of `cdr train`"
        raise SavedModelError(f"{folder} has no {DESCRIPTION}: {reason}.")
    try:
        description = json.loads(path.read_bytes())
        is_newer = description["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise SavedModelError(f"{path} is truncated or altered: it is no model description.") from None
    if is_newer:
        raise SavedModelError(
            f"{path} has the newer format {description['format_version']}, and this version reads "
            f"{FORMAT_VERSION}. Upgrade recbole_cdr_plugin."
        )
    if description.pop("sha256", None) != _digest(description):
        raise SavedModelError(f"{path} was altered: its checksum is not the saved one.")
    return description


def _digest(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**22):
            digest.update(block)
    return digest.hexdigest()
