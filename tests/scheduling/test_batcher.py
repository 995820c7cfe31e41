"""Batching, error isolation, cancellation, priorities and shutdown."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from async_support import start_task, wait_until_async
from avowal.errors import AvowalError
from avowal.scheduling.batcher import BACKGROUND_DELAY_SECONDS, Batcher
from fakes import Blocker


def double_items(items):
    if any(item < 0 for item in items):
        raise ValueError("An item is negative.")
    return [2 * item for item in items]


def submit_all(batcher, items):
    async def gather_outcomes():
        return await asyncio.gather(*map(batcher.submit, items), return_exceptions=True)

    with closing(batcher):
        return asyncio.run(gather_outcomes())


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def get_time():
        clock.now += 1e-6
        return clock.now

    monkeypatch.setattr("avowal.scheduling.batcher.time", SimpleNamespace(monotonic=get_time))
    return clock


def run_behind_blocked_batch(scenario, budget, process=double_items):
    """Runs `scenario(batcher, blocker)` while the only thread is blocked on item 0. Returns the later batches."""
    blocker = Blocker()

    def process_after_release(items):
        blocker(list(items))
        return process(items)

    async def run_scenario(batcher):
        first_task = await start_task(batcher.submit(0))
        await wait_until_async(lambda: blocker.calls)
        await scenario(batcher, blocker)
        await asyncio.gather(first_task, return_exceptions=True)

    with closing(Batcher("test", process_after_release, abs, budget, 1)) as batcher:
        try:
            asyncio.run(run_scenario(batcher))
        finally:
            blocker.release()
    return blocker.calls[1:]


def record_batches(items, budget, background_items=(), process=double_items):
    """Queues `items` in order, checks their results, and returns the batches that they formed."""

    async def queue_items(batcher, blocker):
        tasks = [await start_task(batcher.submit(item), item in background_items) for item in items]
        assert batcher.get_queue_depth() == len(items)
        blocker.release()
        assert await asyncio.gather(*tasks) == double_items(items)

    return run_behind_blocked_batch(queue_items, budget, process)


def test_queued_items_share_batches_within_the_budget():
    assert record_batches([1, 2, 3, 9, 4], budget=6) == [[1, 2, 3], [9], [4]]


@given(st.lists(st.integers(-3, 9), max_size=25), st.integers(1, 30), st.integers(1, 3))
def test_each_caller_gets_its_result_and_only_bad_items_fail(items, budget, thread_count):
    outcomes = submit_all(Batcher("test", double_items, abs, budget, thread_count), items)
    for item, outcome in zip(items, outcomes, strict=True):
        assert isinstance(outcome, ValueError) if item < 0 else outcome == 2 * item


def test_batch_that_runs_out_of_memory_is_split():
    def double_small_batch(items):
        if len(items) > 2:
            raise MemoryError
        return double_items(items)

    batches = record_batches([1, 2, 3, 4], budget=100, process=double_small_batch)
    assert batches == [[1, 2, 3, 4], [1, 2], [3, 4]]


def test_cancelled_queued_item_is_dropped():
    async def cancel_one_item(batcher, blocker):
        cancelled_task, other_task = [await start_task(batcher.submit(item)) for item in (5, 7)]
        cancelled_task.cancel()
        await wait_until_async(lambda: batcher.get_queue_depth() == 1)
        blocker.release()
        assert await other_task == 14

    assert run_behind_blocked_batch(cancel_one_item, budget=100) == [[7]]


def test_cancelling_a_running_item_does_not_affect_its_batch():
    batch_blocker = Blocker()

    def block_second_batch(items):
        if items != [0]:
            batch_blocker()
        return double_items(items)

    async def cancel_running_item(batcher, blocker):
        cancelled_task, other_task = [await start_task(batcher.submit(item)) for item in (1, 2)]
        blocker.release()
        await wait_until_async(lambda: batch_blocker.calls)
        cancelled_task.cancel()
        await asyncio.wait([cancelled_task])
        batch_blocker.release()
        assert (await other_task, await batcher.submit(7)) == (4, 14)

    assert run_behind_blocked_batch(cancel_running_item, 100, block_second_batch) == [[1, 2], [7]]


def test_foreground_items_go_first_and_never_share_a_batch_with_background_items(clock):
    assert record_batches([11, 12, 1, 13, 2], budget=100, background_items={11, 12, 13}) == [[1, 2], [11, 12, 13]]


def test_background_item_is_not_starved(clock):
    async def queue_items(batcher, blocker):
        tasks = [await start_task(batcher.submit(11), in_background=True)]
        clock.now = 0.9 * BACKGROUND_DELAY_SECONDS
        tasks.append(await start_task(batcher.submit(1)))
        clock.now = 1.1 * BACKGROUND_DELAY_SECONDS
        tasks += [await start_task(batcher.submit(item)) for item in (2, 3)]
        blocker.release()
        await asyncio.gather(*tasks)

    assert run_behind_blocked_batch(queue_items, budget=100) == [[1], [11], [2, 3]]


def test_close_fails_queued_and_later_items():
    async def close_batcher(batcher, blocker):
        queued_task = await start_task(batcher.submit(1))
        close_task = await start_task(asyncio.to_thread(batcher.close))
        for submission in (queued_task, batcher.submit(2)):
            with pytest.raises(AvowalError) as error:
                await submission
            assert error.value.code == "closed"
        blocker.release()
        await close_task

    assert run_behind_blocked_batch(close_batcher, budget=100) == []
