"""Runs the service: in one process, or as HTTP workers around the process that has the models."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import Coroutine
from contextlib import closing
from typing import Any, NoReturn

import uvicorn

from avowal.api.app import create_app
from avowal.api.coordinator import Coordinator, LocalCoordinator
from avowal.api.logs import configure_json_logging
from avowal.api.remote import RemoteService, build_service_handlers
from avowal.audio.sounds import load_vad
from avowal.pipeline.engine import Engine
from avowal.runtime.process import configure_allocator_and_blas
from avowal.scheduling.health import wait_until_unhealthy
from avowal.scheduling.metrics import Metrics
from avowal.scheduling.registry import ModelRegistry
from avowal.scheduling.rpc import Peer
from avowal.settings import ServerSettings
from avowal.tasks.predictor import AnyProcessors

# Longer than a proxy's own limit, so that it never sends on a connection that is being closed.
KEEP_ALIVE_SECONDS = 75
# On a GPU the model process needs about two cores, and cannot take the requests of more workers than this.
MODEL_PROCESS_CORES, MAX_DEFAULT_WORKERS = 2, 12

log = logging.getLogger(__name__)


def run_service(settings: ServerSettings) -> None:
    """Loads the models first, so that the port never answers for a service that cannot score."""
    configure_json_logging()
    configure_allocator_and_blas(settings.threads)
    with closing(ModelRegistry.load(settings)) as registry:
        serve_registry(registry, settings)


def serve_registry(registry: ModelRegistry, settings: ServerSettings) -> None:
    registry.load_lazy_models()
    spare_cores = min(MAX_DEFAULT_WORKERS, settings.threads - MODEL_PROCESS_CORES)
    worker_count = settings.workers or (max(1, spare_cores) if registry.uses_gpu else 1)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with socket.create_server((settings.host, settings.port), family=family, backlog=2048) as listener:
        log.info("Listening on http://%s:%d with %d worker(s)", *listener.getsockname()[:2], worker_count)
        if worker_count == 1:
            _run_event_loop(_serve_in_process(registry, settings, listener))
        else:
            _run_event_loop(_supervise_workers(registry, settings, listener, worker_count))


def create_server(engine: Engine, coordinator: Coordinator, settings: ServerSettings) -> uvicorn.Server:
    # Otherwise the first request with audio would wait for it.
    load_vad()
    app = create_app(engine, coordinator, settings)
    # The access log would have query strings, where a careless caller may put a transcript.
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_keep_alive=KEEP_ALIVE_SECONDS)
    return uvicorn.Server(config)


async def _serve_in_process(registry: ModelRegistry, settings: ServerSettings, listener: socket.socket) -> None:
    with closing(Engine(registry, registry.metrics, settings)) as engine:
        coordinator = LocalCoordinator(registry, settings, engine)
        watchdog = asyncio.create_task(_exit_when_unhealthy(coordinator, settings))
        await create_server(engine, coordinator, settings).serve([listener])
        watchdog.cancel()


async def _supervise_workers(
    registry: ModelRegistry, settings: ServerSettings, listener: socket.socket, worker_count: int
) -> None:
    coordinator, stop_requested = LocalCoordinator(registry, settings), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop_requested.set)
    processors = [runner.predictor.processors for runner in registry.get_runners()]
    worker_settings = settings.model_copy(update={"threads": max(2, settings.threads // worker_count)})
    processes, connections = [], []
    for _ in range(worker_count):
        parent_end, child_end = socket.socketpair()
        with child_end:
            # CUDA and the models' threads do not survive a fork.
            arguments = worker_settings, listener, child_end, processors, registry.uses_gpu
            processes.append(multiprocessing.get_context("spawn").Process(target=_run_worker, args=arguments))
            processes[-1].start()
        peer = await Peer.connect(parent_end)
        coordinator.workers.append(peer.call)
        connections.append(asyncio.create_task(peer.serve(build_service_handlers(peer, registry, coordinator))))
    listener.close()
    watchdog = asyncio.create_task(_exit_when_unhealthy(coordinator, settings))
    await asyncio.wait([asyncio.create_task(stop_requested.wait()), *connections], return_when=asyncio.FIRST_COMPLETED)
    has_failed = not stop_requested.is_set()
    watchdog.cancel()
    # Each worker answers the requests that it has admitted, and then disconnects.
    for process in processes:
        process.terminate()
    await asyncio.wait(connections)
    if has_failed:
        log.critical("A worker process stopped, so the service exits.")
        raise SystemExit(1)


def _run_worker(
    settings: ServerSettings,
    listener: socket.socket,
    connection: socket.socket,
    processors: list[AnyProcessors],
    uses_gpu: bool,
) -> None:
    async def serve() -> None:
        service = RemoteService(peer := await Peer.connect(connection), processors, uses_gpu)
        engine = Engine(service, Metrics(), settings)
        receiver = asyncio.create_task(peer.serve(service.build_handlers(engine)))
        receiver.add_done_callback(lambda _: _exit_immediately())
        await create_server(engine, service, settings).serve([listener])

    configure_json_logging()
    configure_allocator_and_blas(settings.threads)
    # The parent turns Ctrl-C into SIGTERM, and uvicorn would take the two signals for a forced exit.
    if hasattr(os, "setpgrp"):
        os.setpgrp()
    _run_event_loop(serve())


async def _exit_when_unhealthy(coordinator: Coordinator, settings: ServerSettings) -> None:
    await wait_until_unhealthy(coordinator.check_health, settings.unhealthy_timeout)
    _exit_immediately()


def _exit_immediately() -> NoReturn:
    """An orderly exit would wait for the thread or the process that has stalled."""
    for process in multiprocessing.active_children():
        process.kill()
    os._exit(1)


def _run_event_loop(main: Coroutine[Any, Any, None]) -> None:
    asyncio.run(main, loop_factory=uvicorn.Config("", log_config=None).get_loop_factory())
