"""Helpers for tests that run inside an event loop."""

import asyncio
from contextvars import copy_context

from avowal.scheduling.batcher import is_background


async def wait_until_async(condition, timeout=20):
    async with asyncio.timeout(timeout):
        while not condition():
            await asyncio.sleep(0.001)


async def start_task(coroutine, in_background=False):
    """Returns the task once it has run up to its first suspension."""
    context = copy_context()
    context.run(is_background.set, in_background)
    task = asyncio.create_task(coroutine, context=context)
    await asyncio.sleep(0)
    return task
