"""What a local worker process does first. This module imports nothing that reads the thread settings."""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection, wait

from tqdm import tqdm

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def start_worker(threads: int, lifeline: Connection) -> None:
    """The process ends when the other end of `lifeline` closes, as it does even if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which an abrupt end would leak
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # the user's choice stands
        threads = max(1, int(limit))
    for name in THREAD_VARIABLES:
        # The caller's script may have imported numba already, which then refuses another value.
        if name != "NUMBA_NUM_THREADS" or "numba" not in sys.modules:
            os.environ.setdefault(name, str(threads))
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)


def _end_with(lifeline: Connection) -> None:
    wait([lifeline])
    os._exit(1)
