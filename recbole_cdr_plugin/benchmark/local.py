"""Groups of cells on this machine's processes."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import Any

import psutil

from recbole_cdr_plugin.benchmark.grid import Cell
from recbole_cdr_plugin.benchmark.processes import start_worker
from recbole_cdr_plugin.benchmark.worker import WORKER_DIED, Answer, Receiver, forget_stages, run_cell
from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.data.files import input_files
from recbole_cdr_plugin.host.devices import gpu_numbers

# A generous guess at a worker's memory: this much, and so many times the size of its task's files.
IDLE_BYTES, BYTES_PER_FILE_BYTE = 2**30, 8
TRIES = 2  # when memory runs out, the system may kill a process whose cell is not to blame


class Lane:
    """An executor of one process. A group keeps to it, and its death costs at most one cell."""

    def __init__(self, threads: int, gpu: int | None, lifeline: Connection) -> None:
        self.threads, self.gpu, self.lifeline = threads, gpu, lifeline
        self.executor: ProcessPoolExecutor | None = None

    def run(self, cell: Cell) -> Answer:
        if self.gpu is not None:
            cell = replace(cell, settings=cell.settings | {"gpu_id": self.gpu})
        for _ in range(TRIES):
            if wait([self.lifeline], 0):  # the grid is being stopped
                break
            try:
                return (self.executor or self._start()).submit(run_cell, cell).result()
            except BrokenProcessPool:
                self.close()
        return WORKER_DIED

    def _start(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
        self.executor = ProcessPoolExecutor(1, context, start_worker, (self.threads, self.lifeline))
        if self.executor.submit(os.getpid).exception():
            raise TrainingError(
                "A worker could not start. In a script, call run_benchmark under "
                '`if __name__ == "__main__":`, or give workers=0.'
            )
        return self.executor

    def close(self) -> None:
        if self.executor:
            self.executor.shutdown()
        self.executor = None


def run_here(groups: list[list[Cell]], receive: Receiver) -> None:
    try:
        for group in groups:
            for cell in group:
                receive(cell, run_cell(cell))
    finally:
        forget_stages()


def run_on_processes(groups: list[list[Cell]], receive: Receiver, workers: int | None) -> None:
    """`receive` is called from several threads."""
    lifeline, held_end = multiprocessing.Pipe(duplex=False)
    lanes = [Lane(threads, gpu, lifeline) for threads, gpu in plan_workers(groups, workers)]
    idle: SimpleQueue[Lane] = SimpleQueue()
    for lane in lanes:
        idle.put(lane)

    def run_group(group: list[Cell]) -> None:
        lane = idle.get()
        try:
            for cell in group:
                answer = lane.run(cell)
                if held_end.closed and answer == WORKER_DIED:
                    return
                receive(cell, answer)
        finally:
            idle.put(lane)

    threads = ThreadPoolExecutor(len(lanes))
    try:
        for future in as_completed([threads.submit(run_group, group) for group in groups]):
            future.result()
    finally:
        held_end.close()  # every worker ends at once, even in the middle of a cell
        threads.shutdown(cancel_futures=True)
        for lane in lanes:
            lane.close()
        lifeline.close()


def plan_workers(groups: list[list[Cell]], workers: int | None) -> list[tuple[int, int | None]]:
    """Each worker's threads and GPU. By default one for each GPU, or else each core that memory allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cells = [group[0] for group in groups]
    gpus = _usable_gpus(cells[0].settings)
    fitting = max(1, psutil.virtual_memory().available // max(map(_likely_bytes, cells)))
    count = min(workers or min(len(gpus) or cores, fitting), len(groups))
    return [(max(1, cores // count), gpus[number % len(gpus)] if gpus else None) for number in range(count)]


def _usable_gpus(settings: dict[str, Any]) -> list[int]:
    """Those that `gpu_id` lists, or without it all."""
    n_visible = visible_gpus() if settings["use_gpu"] else 0
    return gpu_numbers(settings["gpu_id"]) if n_visible and "gpu_id" in settings else list(range(n_visible))


def visible_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def _likely_bytes(cell: Cell) -> int:
    sizes = [path.stat().st_size for path in input_files(cell.settings)[0]]
    return IDLE_BYTES + BYTES_PER_FILE_BYTE * sum(sizes)
