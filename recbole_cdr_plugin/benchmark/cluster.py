"""Groups of cells on a Dask cluster. Dask places them, and runs a lost worker's group again elsewhere."""

import time
from concurrent.futures import CancelledError
from typing import Any

from recbole_cdr_plugin.benchmark.grid import Cell
from recbole_cdr_plugin.benchmark.worker import WORKER_DIED, Receiver, run_cell
from recbole_cdr_plugin.core.cluster import connect
from recbole_cdr_plugin.core.errors import TrainingError

POLL_SECONDS = 0.2


def run_on_cluster(groups: list[list[Cell]], receive: Receiver, address: str) -> None:
    with connect(address) as client:
        try:
            _gather(client, groups, receive)
        except (OSError, CancelledError) as error:
            if client.status == "running" and getattr(error, "errno", None):  # a fault of the local disk
                raise
            raise TrainingError(f"The scheduler at {address} was lost. Run again to resume.") from None


def _gather(client: Any, groups: list[list[Cell]], receive: Receiver) -> None:
    from distributed import KilledWorker, Queue

    # Answers come back one by one, so that they are saved before their group ends.
    answers = Queue(client=client)
    waiting = {cell.key: cell for group in groups for cell in group}

    def submit(parts: list[list[Cell]]) -> dict[Any, list[Cell]]:
        return {
            client.submit(_run_group, _Parcel(part), answers.name, pure=False, priority=-place): part
            for place, part in enumerate(parts)
        }

    running = submit(groups)
    while running:
        time.sleep(POLL_SECONDS)
        ended = [future for future in running if future.done()]
        if client.status != "running":
            raise CancelledError
        for key, answer in answers.get(batch=True):
            if key in waiting:
                receive(waiting.pop(key), answer)
        for future in ended:
            group, error = running.pop(future), future.exception()
            left = [cell for cell in group if cell.key in waiting]
            if isinstance(error, KilledWorker) and len(group) > 1:  # alone, only the guilty cell fails
                running |= submit([[cell] for cell in left])
                continue
            for cell in left:
                cause = WORKER_DIED if isinstance(error, KilledWorker) else f"{type(error).__name__}: {error}"
                receive(waiting.pop(cell.key), cause)
    answers.close()


class _Parcel:
    """Keeps Dask from searching the cells for tasks and rebuilding them."""

    def __init__(self, cells: list[Cell]) -> None:
        self.cells = cells


def _run_group(parcel: _Parcel, queue_name: str) -> None:
    from distributed import Queue, get_client

    answers = Queue(queue_name, client=get_client())
    try:
        for cell in parcel.cells:
            answers.put([cell.key, run_cell(cell)])
    finally:
        answers.close()
