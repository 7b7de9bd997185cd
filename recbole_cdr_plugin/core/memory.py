"""How the process's memory is allocated. It is changed only in processes that the plugin owns."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
MOST_KEPT = 2**30


def reuse_freed_memory() -> None:
    """glibc gives each large array back to the system, which must then clear every page of the next."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own keeps what loading has freed
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, MOST_KEPT)
