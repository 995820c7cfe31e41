import asyncio
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from async_support import start_task, wait_until_async
from avowal.scheduling.batcher import BACKGROUND_DELAY_SECONDS, is_background
from avowal.scheduling.worker_pool import WorkerPool


@pytest.fixture
def pool():
    with closing(WorkerPool("test", 1)) as pool:
        yield pool


def test_foreground_call_overtakes_background_calls_only_within_the_delay(pool, blocker, monkeypatch):
    clock, call_order = SimpleNamespace(now=0), []
    monkeypatch.setattr("avowal.scheduling.batcher.time", SimpleNamespace(monotonic=lambda: clock.now))
    arrivals = {"background 1": 0, "background 2": 0.1, "early": 0.9, "late": 1.2}

    async def queue_calls():
        tasks = [await start_task(pool.run(blocker))]
        await wait_until_async(lambda: blocker.calls)
        for name, delay_fraction in arrivals.items():
            clock.now = delay_fraction * BACKGROUND_DELAY_SECONDS
            tasks.append(await start_task(pool.run(partial(call_order.append, name)), "background" in name))
        blocker.release()
        await asyncio.gather(*tasks)

    asyncio.run(queue_calls())
    assert call_order == ["early", "background 1", "background 2", "late"]


def test_function_runs_in_the_callers_context(pool):
    async def read_flags():
        return [await (await start_task(pool.run(is_background.get), flag)) for flag in (True, False)]

    assert asyncio.run(read_flags()) == [True, False]


def test_iteration_yields_falsy_values_and_propagates_errors(pool):
    values = []

    def generate_values():
        yield from (0, None, [])
        raise ValueError("The generator failed.")

    async def collect_values():
        async for value in pool.iterate_in_pool(generate_values()):
            values.append(value)

    with pytest.raises(ValueError, match="generator failed"):
        asyncio.run(collect_values())
    assert values == [0, None, []]
