"""Measures a command's wall time and peak memory."""

import subprocess
import time
from contextlib import suppress

import psutil


def measure_command(*command: object) -> tuple[float, str]:
    """Returns the wall time in seconds, and the peak sampled RSS of the process and its children in MB."""
    start_time, peak_bytes = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in (process, *process.children())))
            # Polling takes CPU time from the command, so the interval grows with the elapsed time.
            with suppress(psutil.TimeoutExpired):
                process.wait(min(0.5, 0.02 + (time.perf_counter() - start_time) / 20))
    assert process.returncode == 0, command
    return time.perf_counter() - start_time, f"{peak_bytes / 1e6:.0f}"
