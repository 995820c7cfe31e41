import platform
import subprocess
import sys

import pytest

SCRIPT = """
import time
import numpy as np
import psutil
from avowal.runtime import process
process.TRIM_INTERVAL_SECONDS = 0.01
process.configure_allocator_and_blas(threads=2)
get_rss = lambda: psutil.Process().memory_info().rss
initial_rss = get_rss()
# `kept` has the highest address, so trimming only the top of the heap would free nothing.
*freed, kept = [np.ones(10**6) for _ in range(30)]
del freed
while get_rss() - initial_rss > 30e6:
    time.sleep(0.01)
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is tuned")
def test_freed_memory_is_returned_to_the_system():
    assert subprocess.run([sys.executable, "-c", SCRIPT], timeout=60, check=False).returncode == 0
