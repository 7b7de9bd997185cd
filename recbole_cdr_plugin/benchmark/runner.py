"""`run_benchmark`: a grid in, a folder of records and tables out."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recbole_cdr_plugin.benchmark.cluster import run_on_cluster
from recbole_cdr_plugin.benchmark.fingerprint import library_versions, with_keys
from recbole_cdr_plugin.benchmark.grid import Cell, read_grid
from recbole_cdr_plugin.benchmark.local import run_here, run_on_processes
from recbole_cdr_plugin.benchmark.records import Manifest, load_record, save_record
from recbole_cdr_plugin.benchmark.results import TABLE_FILES, Results
from recbole_cdr_plugin.benchmark.worker import Answer, Receiver
from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.extras import require

logger = logging.getLogger("recbole_cdr_plugin")


def run_benchmark(
    grid: str | Path | Mapping[str, Any],
    output_dir: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Results:
    """Run the cells that `output_dir` lacks, and write the tables. `settings` win over the grid's.

    `workers` is a number of local processes (0: this one), and `scheduler` the address of Dask's.
    """
    _check_place(workers, scheduler)
    plan = read_grid(grid, settings)
    folder = Path(output_dir or plan.output_dir).expanduser()
    if folder.exists() and not folder.is_dir():
        raise SettingsError(f"output_dir {folder} is a file.")
    for name, unused in {cell.label.name: cell.settings["unused_settings"] for cell in plan.cells}.items():
        if unused:
            logger.info(f"Not used by {name}: {', '.join(unused)}.")
    cells = with_keys(plan.cells)
    versions = {"recbole_cdr_plugin": __version__, **library_versions()}
    manifest = Manifest(plan.name, plan.metric, plan.is_warm, versions, {c.label: c.key for c in cells})
    manifest.table_metrics, manifest.published = plan.table_metrics, plan.published
    with _alone_in(folder):
        for name in TABLE_FILES:  # they may be of another grid
            (folder / name).unlink(missing_ok=True)
        manifest.save(folder)
        distinct = {cell.key: cell for cell in cells}.values()
        missing = [cell for cell in distinct if load_record(folder, cell.key) is None]
        logger.info(f"{len(distinct)} cells, of which {len(distinct) - len(missing)} are done, in {folder}")
        groups, receive = _grouped(missing), _receiver(folder, manifest, len(missing))
        if groups and scheduler:
            run_on_cluster(groups, receive, scheduler)
        elif groups and workers != 0:
            run_on_processes(groups, receive, workers)
        else:
            run_here(groups, receive)
        results = Results(folder)
        results.write_tables()
    return results


def _check_place(workers: Any, scheduler: str | None) -> None:
    if workers is not None and not (isinstance(workers, int) and workers >= 0):
        raise SettingsError(f"workers must be a whole number of at least 0, not {workers!r}.")
    if scheduler and workers is not None:
        raise SettingsError("Give either workers or scheduler. A cluster's workers are started with Dask.")
    if scheduler:
        require("distributed", "cluster")


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise SettingsError(f"Another benchmark is running in {folder}.") from None
    with held:
        for left_by_a_kill in folder.glob("cells/.*.partial"):
            left_by_a_kill.unlink()
        yield


def _grouped(cells: list[Cell]) -> list[list[Cell]]:
    """Task by task, so that a worker seldom loads other files, and within a task the long groups first."""
    groups: dict[Any, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.group, []).append(cell)
    tasks = list(dict.fromkeys(cell.label.task for cell in cells))
    return sorted(groups.values(), key=lambda group: (tasks.index(group[0].label.task), -len(group)))


def _receiver(folder: Path, manifest: Manifest, total: int) -> Receiver:
    lock, ended = threading.Lock(), set()

    def receive(cell: Cell, answer: Answer) -> None:
        with lock:
            ended.add(cell.key)
            if isinstance(answer, str):
                manifest.failures[cell.key] = answer
                manifest.save(folder)
                logger.warning(f"[{len(ended)}/{total}] {cell.label} failed: {answer}")
            else:
                save_record(folder, cell.key, answer)
                logger.info(f"[{len(ended)}/{total}] {cell.label}")

    return receive
