"""Detects stalled workers, and stops a service that stays unhealthy."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from avowal.errors import NotReadyError
from avowal.scheduling.batcher import Batcher

CHECK_INTERVAL_SECONDS = 1

log = logging.getLogger(__name__)


def check_progress(pools: Iterable[Batcher[Any, Any]], stall_seconds: float) -> None:
    if any(pool.get_oldest_task_seconds() > stall_seconds for pool in pools):
        raise NotReadyError("worker_stalled", f"A worker has spent more than {stall_seconds:g} s on one step.")


async def wait_until_unhealthy(check_health: Callable[[], Awaitable[None]], timeout: float) -> None:
    """Returns once `check_health` has failed for `timeout` seconds without a success."""
    last_healthy = time.monotonic()
    while True:
        await asyncio.sleep(min(CHECK_INTERVAL_SECONDS, timeout))
        try:
            await check_health()
            last_healthy = time.monotonic()
        except NotReadyError as error:
            if time.monotonic() - last_healthy > timeout:
                log.critical("Exiting after %g s of being unhealthy. %s", timeout, error.detail)
                return
