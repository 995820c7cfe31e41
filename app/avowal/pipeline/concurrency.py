"""Runs the steps of a recording concurrently, as background work."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine

from avowal.scheduling.batcher import is_background


async def map_concurrently[Item, Result](
    function: Callable[[Item], Coroutine[None, None, Result]], items: AsyncIterator[Item], max_pending: int
) -> AsyncGenerator[Result]:
    """Yields the results in the order of `items`. At most `max_pending` are started and not yet yielded."""
    queue: asyncio.Queue[asyncio.Task[Result] | None] = asyncio.Queue()
    semaphore = asyncio.Semaphore(max_pending)

    async def start_tasks() -> None:
        is_background.set(True)
        try:
            async for item in items:
                await semaphore.acquire()
                queue.put_nowait(asyncio.create_task(function(item)))
        finally:
            queue.put_nowait(None)
            if isinstance(items, AsyncGenerator):
                await items.aclose()

    producer = asyncio.create_task(start_tasks())
    try:
        while task := await queue.get():
            result = await task
            semaphore.release()
            yield result
        await producer
    finally:
        for unfinished in (producer, *(queue.get_nowait() for _ in range(queue.qsize()))):
            # An unretrieved exception would be logged with its message.
            if unfinished and not unfinished.cancel() and not unfinished.cancelled():
                unfinished.exception()
