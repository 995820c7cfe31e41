"""A load generator on raw sockets. It shares the server's cores, of which an HTTP library would use 10%."""

import asyncio
import random
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import httpx
import numpy as np

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class LoadResult:
    seconds: float
    latencies: list[float]
    statuses: list[int]

    @property
    def rate(self) -> float:
        """Requests per second. Asserts that every request succeeded."""
        assert set(self.statuses) == {200}, set(self.statuses)
        return len(self.statuses) / self.seconds

    def get_latency_ms(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


def serialize_request(path: str, audio: bytes | None = None, fields: Mapping[str, str] | None = None) -> bytes:
    """The raw bytes of a POST request, or of a GET request if there is no body."""
    files = None if audio is None else {"audio": ("clip", audio)}
    http_request = httpx.Request("POST" if files or fields else "GET", f"http://bench{path}", files=files, data=fields)
    header_lines = [
        f"{http_request.method} {path} HTTP/1.1",
        *(f"{name}: {value}" for name, value in http_request.headers.items()),
        "",
        "",
    ]
    return "\r\n".join(header_lines).encode() + http_request.read()


def run_closed_loop(port: int, requests: Sequence[bytes], concurrency: int, pause_seconds: float = 0) -> LoadResult:
    """Each of `concurrency` clients sends its next request after it receives the previous response."""

    async def generate_load() -> LoadResult:
        pool, pending_requests = _ConnectionPool(port), iter(requests)

        async def run_client() -> None:
            for payload in pending_requests:
                await pool.send_request(payload, time.perf_counter())
                await asyncio.sleep(pause_seconds)

        await asyncio.gather(*(run_client() for _ in range(concurrency)))
        return pool.close_and_collect()

    return asyncio.run(generate_load())


def run_open_loop(
    port: int, requests: Sequence[bytes], rate: float, seed: int, uniform_arrivals: bool = False
) -> LoadResult:
    """Poisson or uniform arrivals, independent of responses. Latency is measured from the scheduled time."""

    async def generate_load() -> LoadResult:
        pool, rng, scheduled_time = _ConnectionPool(port), random.Random(seed), time.perf_counter()
        async with asyncio.TaskGroup() as group:
            for payload in requests:
                scheduled_time += 1 / rate if uniform_arrivals else rng.expovariate(rate)
                await asyncio.sleep(scheduled_time - time.perf_counter())
                group.create_task(pool.send_request(payload, scheduled_time))
        return pool.close_and_collect()

    return asyncio.run(generate_load())


class _ConnectionPool:
    def __init__(self, port: int) -> None:
        self._port = port
        self._idle_connections: list[Connection] = []
        self._start_time = time.perf_counter()
        self._responses: list[tuple[float, int]] = []

    async def send_request(self, content: bytes, start_time: float) -> None:
        reader, writer = (
            self._idle_connections.pop()
            if self._idle_connections
            else await asyncio.open_connection("127.0.0.1", self._port)
        )
        writer.write(content)
        header = await reader.readuntil(b"\r\n\r\n")
        if length := re.search(rb"(?i)content-length: (\d+)", header):
            await reader.readexactly(int(length[1]))
        else:
            while size := int(await reader.readline(), 16):
                await reader.readexactly(size + 2)
            await reader.readline()
        self._responses.append((time.perf_counter() - start_time, int(header[9:12])))
        self._idle_connections.append((reader, writer))

    def close_and_collect(self) -> LoadResult:
        for _, writer in self._idle_connections:
            writer.close()
        latencies, statuses = zip(*self._responses, strict=True)
        return LoadResult(time.perf_counter() - self._start_time, list(latencies), list(statuses))
