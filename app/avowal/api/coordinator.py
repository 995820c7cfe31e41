"""What holds for the whole service, however many processes answer HTTP: limits, health and metrics."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, Protocol

from prometheus_client import Metric

from avowal.api.limiter import RequestLimiter
from avowal.errors import NotReadyError
from avowal.pipeline.engine import Engine
from avowal.scheduling.health import check_progress
from avowal.scheduling.metrics import render_metrics
from avowal.scheduling.registry import ModelRegistry
from avowal.settings import ServerSettings

# Below the time that a probe or a scrape usually waits.
WORKER_TIMEOUT_SECONDS = 4


class RequestKey(NamedTuple):
    kind: Literal["clips", "recordings"]
    id: str


class Coordinator(Protocol):
    async def reserve(self, key: RequestKey, byte_count: int, evict: Callable[[], None], item_count: int) -> None: ...

    def report_progress(self, key: RequestKey, received_bytes: int, is_uploading: bool) -> None: ...

    def release(self, key: RequestKey) -> None: ...

    async def check_health(self) -> None: ...

    async def render_metrics(self) -> bytes: ...


class LocalCoordinator:
    """Runs in the process that has the models."""

    def __init__(self, registry: ModelRegistry, settings: ServerSettings, engine: Engine | None = None) -> None:
        """`engine` is this process's, if it answers HTTP itself."""
        self._registry, self._settings = registry, settings
        self._pools = list(engine.stages.pools.values()) if engine else []
        # Each calls a method of one worker process.
        self.workers: list[Callable[[str], Awaitable[list[Metric]]]] = []
        # Separate, so that long jobs cannot take the short requests' capacity.
        self._limiters = {
            "clips": RequestLimiter(settings.max_requests, settings.max_upload_mb, settings.max_inflight_mb),
            "recordings": RequestLimiter(
                settings.max_recordings, settings.max_recording_mb, 2 * settings.max_recording_mb
            ),
        }
        for kind, limiter in self._limiters.items():
            registry.metrics.in_flight.labels(kind).set_function(limiter.__len__)

    async def reserve(self, key: RequestKey, byte_count: int, evict: Callable[[], None], item_count: int) -> None:
        """An unhealthy service refuses at once, so that a proxy tries another replica."""
        self._check_local_health()
        self._limiters[key.kind].reserve(key, byte_count, evict, item_count)

    def report_progress(self, key: RequestKey, received_bytes: int, is_uploading: bool) -> None:
        self._limiters[key.kind].report_progress(key, received_bytes, is_uploading)

    def release(self, key: RequestKey) -> None:
        self._limiters[key.kind].release(key)

    async def check_health(self) -> None:
        self._check_local_health()
        await self._call_workers("check_health")

    async def render_metrics(self) -> bytes:
        collected = [self._registry.metrics.collect(), *await self._call_workers("collect_metrics")]
        return render_metrics(family for families in collected for family in families)

    def _check_local_health(self) -> None:
        self._registry.check_health(self._settings.stall_seconds)
        check_progress(self._pools, self._settings.stall_seconds)

    async def _call_workers(self, method: str) -> list[list[Metric]]:
        try:
            async with asyncio.timeout(WORKER_TIMEOUT_SECONDS):
                return await asyncio.gather(*(call(method) for call in self.workers))
        except TimeoutError:
            detail = f"A worker process did not respond within {WORKER_TIMEOUT_SECONDS} s."
            raise NotReadyError("worker_stalled", detail) from None
