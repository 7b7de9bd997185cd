"""A run's folder, which changes from one whole set of files to another, or not at all.

Files are written into a hidden folder. One rename then marks them complete, and they move up one by
one. Readers look among the complete files first, so a kill during the move loses nothing.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from recbole_cdr_plugin.core.errors import SettingsError

RESULT, LOG, TEST_ROWS, BOARD = "result.json", "train.log", "test_rows.parquet", "tensorboard"
DESCRIPTION, WEIGHTS, CHECKPOINT = "model.json", "model.safetensors", "checkpoint.pth"
RUN_FILES = (LOG, TEST_ROWS, BOARD, CHECKPOINT, WEIGHTS, DESCRIPTION, RESULT)
_COMPLETE = ".complete"


def run_file(folder: Path, name: str) -> Path:
    waiting = folder / _COMPLETE / name
    return waiting if waiting.exists() else folder / name


def check_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise SettingsError(f"output_dir {folder} is a file.")
    taken = [name for name in RUN_FILES if run_file(folder, name).exists()]
    if taken and not overwrite:
        raise SettingsError(
            f"{folder} already holds {taken[-1]}. Choose another output_dir, or add --overwrite."
        )


@contextmanager
def writing_run(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield where to write the run's files. Other files in `folder` are left alone."""
    check_free(folder, overwrite)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    incoming = Path(tempfile.mkdtemp(prefix=".incoming-", dir=folder))
    try:
        yield incoming
        with FileLock(folder / ".lock"):
            _move_up(folder)
            if not overwrite and (folder / RESULT).exists():
                kept = incoming.rename(
                    folder.with_name(folder.name + incoming.name.removeprefix(".incoming"))
                )
                raise SettingsError(f"Another run finished in {folder} meanwhile. This one is in {kept}.")
            for name in RUN_FILES:  # an empty file says that the old one must go
                (incoming / name).touch()
            incoming.rename(folder / _COMPLETE)
            _move_up(folder)
    finally:
        shutil.rmtree(incoming, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _move_up(folder: Path) -> None:
    complete = folder / _COMPLETE
    for name in RUN_FILES:
        new, old = complete / name, folder / name
        if not new.exists():
            continue
        if old.is_dir():
            shutil.rmtree(old)
        if new.is_file() and not new.stat().st_size:
            old.unlink(missing_ok=True)
            new.unlink()
        else:
            os.replace(new, old)
    shutil.rmtree(complete, ignore_errors=True)
