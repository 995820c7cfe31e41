"""A thread pool with the batcher's priorities, queue depth and stall detection."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import Any

from avowal.scheduling.batcher import Batcher


class WorkerPool(Batcher[Callable[[], Any], Any]):
    def __init__(self, name: str, thread_count: int) -> None:
        super().__init__(name, lambda functions: [functions[0]()], lambda _: 1, 1, thread_count)

    async def run[T](self, function: Callable[[], T]) -> T:
        result: T = await self.submit(partial(copy_context().run, function))
        return result

    async def iterate_in_pool[T](self, steps: Iterator[T]) -> AsyncGenerator[T]:
        """Each step is queued separately, so that a long job interleaves with others."""
        while values := await self.run(lambda: list(islice(steps, 1))):
            yield values[0]
