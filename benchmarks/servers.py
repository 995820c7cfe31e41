"""Starts a server on loopback, and reads its memory."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import httpx
import psutil

AVOWAL_EXECUTABLE = str(Path(sys.executable).with_name("avowal"))


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    start_seconds: float

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def get_resident_mb(self) -> float:
        return float(psutil.Process(self.pid).memory_info().rss) / 1e6

    def get_main_thread_seconds(self) -> float:
        [thread] = (thread for thread in psutil.Process(self.pid).threads() if thread.id == self.pid)
        return float(thread.user_time + thread.system_time)

    @contextmanager
    def suspend(self) -> Iterator[None]:
        os.killpg(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.pid, signal.SIGCONT)


@contextmanager
def run_server(*command: object, probe_path: str = "/readyz") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with TemporaryFile("w+") as log, httpx.Client() as client:
        start_time = time.perf_counter()
        arguments = [*map(str, command), "--port", str(port)]
        process = subprocess.Popen(arguments, stdout=log, stderr=log, start_new_session=True)
        try:
            while not _is_ready(client, f"http://127.0.0.1:{port}{probe_path}"):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(log.read())
                time.sleep(0.05)
            yield Server(port, process.pid, time.perf_counter() - start_time)
        finally:
            # The process group includes the server's workers.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _is_ready(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False
