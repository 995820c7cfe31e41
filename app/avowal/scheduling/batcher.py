"""A dynamic batcher with no batching delay: an idle thread dequeues items up to a total cost of `budget`."""

import asyncio
import heapq
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from avowal.errors import make_closed_error

# Set in the tasks that work on a recording.
is_background: ContextVar[bool] = ContextVar("is_background", default=False)
# Background work is ordered as if it had arrived this much later, so that it yields without being starved.
BACKGROUND_DELAY_SECONDS = 5
JOIN_TIMEOUT_SECONDS = 30


@dataclass(order=True)
class _Entry[Item, Result]:
    due_time: float
    item: Item = field(compare=False)
    is_background: bool = field(compare=False)
    future: Future[Result] = field(compare=False, default_factory=Future)


class Batcher[Item, Result]:
    def __init__(
        self,
        name: str,
        process: Callable[[Sequence[Item]], Sequence[Result]],
        get_cost: Callable[[Item], float],
        budget: float,
        thread_count: int,
    ) -> None:
        self._process, self._get_cost, self._budget = process, get_cost, budget
        self._condition = threading.Condition()
        self._queue: list[_Entry[Item, Result]] = []
        # By thread: when its batch started, and the batch.
        self._running: dict[int, tuple[float, list[_Entry[Item, Result]]]] = {}
        self._is_closed = False
        self._threads = [
            threading.Thread(target=self._drain_queue, name=f"avowal-{name}", daemon=True) for _ in range(thread_count)
        ]
        for thread in self._threads:
            thread.start()

    async def submit(self, item: Item) -> Result:
        """An item that has not started is dropped if its caller is cancelled."""
        due_time = time.monotonic() + BACKGROUND_DELAY_SECONDS * is_background.get()
        entry: _Entry[Item, Result] = _Entry(due_time, item, is_background.get())
        with self._condition:
            if self._is_closed:
                raise make_closed_error()
            heapq.heappush(self._queue, entry)
            self._condition.notify()
        return await asyncio.wrap_future(entry.future)

    def get_queue_depth(self) -> int:
        with self._condition:
            return sum(not entry.future.cancelled() for entry in self._queue)

    def get_oldest_task_seconds(self) -> float:
        with self._condition:
            return max((time.monotonic() - start for start, _ in self._running.values()), default=0)

    def close(self) -> None:
        """Fails every pending item at once, then waits for the batches in progress."""
        with self._condition:
            self._is_closed = True
            entries = self._queue + [entry for _, batch in self._running.values() for entry in batch]
            self._queue = []
            self._condition.notify_all()
        for entry in entries:
            with suppress(InvalidStateError):
                entry.future.set_exception(make_closed_error())
        for thread in self._threads:
            thread.join(JOIN_TIMEOUT_SECONDS)

    def _drain_queue(self) -> None:
        while self._process_next_batch():
            pass

    def _process_next_batch(self) -> bool:
        with self._condition:
            while not (batch := self._pop_batch()):
                if self._is_closed:
                    return False
                self._condition.wait()
            self._running[threading.get_ident()] = time.monotonic(), batch
        self._run_batch(batch)
        with self._condition:
            del self._running[threading.get_ident()]
        return True

    def _pop_batch(self) -> list[_Entry[Item, Result]]:
        """A short request never shares a batch with background work, which it would have to wait for."""
        batch: list[_Entry[Item, Result]] = []
        total_cost = 0.0
        while self._queue:
            entry = self._queue[0]
            cost = self._get_cost(entry.item)
            if batch and (total_cost + cost > self._budget or entry.is_background != batch[0].is_background):
                break
            if heapq.heappop(self._queue).future.set_running_or_notify_cancel():
                batch.append(entry)
                total_cost += cost
        return batch

    def _run_batch(self, batch: list[_Entry[Item, Result]]) -> None:
        try:
            outcomes = list(zip(batch, self._process([entry.item for entry in batch]), strict=True))
        except Exception as error:
            if len(batch) == 1:
                with suppress(InvalidStateError):
                    batch[0].future.set_exception(error)
                return
        else:
            for entry, result in outcomes:
                with suppress(InvalidStateError):
                    entry.future.set_result(result)
            return
        # Halving isolates a bad item, and also recovers from running out of memory.
        # It is outside the handler, whose traceback would keep that memory allocated.
        self._run_batch(batch[: len(batch) // 2])
        self._run_batch(batch[len(batch) // 2 :])
