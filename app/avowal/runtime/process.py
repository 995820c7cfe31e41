"""Settings for a whole process, which the commands apply and the Python API leaves to its host."""

import ctypes
import platform
import threading
import time

from threadpoolctl import threadpool_limits

# The parameters of glibc's mallopt.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
NEVER = -1
TRIM_INTERVAL_SECONDS = 10


def configure_allocator_and_blas(threads: int) -> None:
    """Call it before any model is loaded."""
    # Clips already fill the cores; BLAS threads on top of them would only spin.
    threadpool_limits(1, "blas")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        # Few arenas, as each retains some memory; but with one, openSMILE's threads would contend for it.
        libc.mallopt(M_ARENA_MAX, 2 * threads)
        # Large buffers are reused: mapping them again is a third of a Whisper pass's time.
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, NEVER)
        threading.Thread(target=_trim_heap_periodically, args=[libc], name="avowal-trim", daemon=True).start()


def _trim_heap_periodically(libc: ctypes.CDLL) -> None:
    """Otherwise resident memory would stay at its peak."""
    while True:
        time.sleep(TRIM_INTERVAL_SECONDS)
        libc.malloc_trim(0)
