"""Both ends of the calls between an HTTP worker process and the process that has the models."""

from collections.abc import Callable
from functools import partial
from typing import Any

from avowal.api.coordinator import LocalCoordinator, RequestKey
from avowal.pipeline.engine import Engine
from avowal.scheduling.batcher import is_background
from avowal.scheduling.health import check_progress
from avowal.scheduling.registry import ModelRegistry
from avowal.scheduling.rpc import Peer
from avowal.tasks.predictor import AnyProcessors, ModelInput, Task

Handlers = dict[str, Callable[..., Any]]


class RemoteService:
    """A worker's `ModelBackend` and `Coordinator`."""

    def __init__(self, peer: Peer, processors: list[AnyProcessors], uses_gpu: bool) -> None:
        self.uses_gpu = uses_gpu
        self._peer, self._processors = peer, processors
        self._eviction_callbacks: dict[RequestKey, Callable[[], None]] = {}

    async def list_processors(self, task: Task) -> list[AnyProcessors]:
        return [processors for processors in self._processors if processors.task == task]

    async def run_model(self, task: Task, name: str, item: ModelInput) -> Any:
        return await self._peer.call("run_model", task, name, item, is_background.get())

    async def reserve(self, key: RequestKey, byte_count: int, evict: Callable[[], None], item_count: int) -> None:
        self._eviction_callbacks[key] = evict
        await self._peer.call("reserve", key, byte_count, item_count)

    def report_progress(self, key: RequestKey, received_bytes: int, is_uploading: bool) -> None:
        self._peer.notify("report_progress", key, received_bytes, is_uploading)

    def release(self, key: RequestKey) -> None:
        self._eviction_callbacks.pop(key, None)
        self._peer.notify("release", key)

    async def check_health(self) -> None:
        await self._peer.call("check_health")

    async def render_metrics(self) -> bytes:
        return bytes(await self._peer.call("render_metrics"))

    def build_handlers(self, engine: Engine) -> Handlers:
        return {
            "evict": lambda key: self._eviction_callbacks.get(key, lambda: None)(),
            "check_health": partial(check_progress, engine.stages.pools.values(), engine.settings.stall_seconds),
            "collect_metrics": engine.stages.metrics.collect,
        }


def build_service_handlers(peer: Peer, registry: ModelRegistry, coordinator: LocalCoordinator) -> Handlers:
    """What the model process does for the worker at the other end of `peer`."""

    async def run_model(task: Task, name: str, item: ModelInput, is_background_call: bool) -> Any:
        is_background.set(is_background_call)
        return await registry.run_model(task, name, item)

    return {
        "run_model": run_model,
        "reserve": lambda key, byte_count, item_count: coordinator.reserve(
            key, byte_count, partial(peer.notify, "evict", key), item_count
        ),
        "report_progress": coordinator.report_progress,
        "release": coordinator.release,
        "check_health": coordinator.check_health,
        "render_metrics": coordinator.render_metrics,
    }
