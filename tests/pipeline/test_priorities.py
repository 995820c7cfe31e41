"""A clip goes ahead of a recording's queued utterances, through the whole pipeline."""

import asyncio
import io
import itertools
from contextlib import closing
from types import SimpleNamespace

import pytest

from async_support import wait_until_async
from avowal.pipeline.engine import Engine
from avowal.pipeline.recording import RecordingOptions
from avowal.scheduling.batcher import Batcher
from avowal.settings import Settings
from fakes import get_model, intercept_preprocess
from support import encode_srt, encode_wav, make_voiced_clip, make_voiced_signal

UTTERANCE_COUNT = 8
CLIP_TRANSCRIPT = "A short request."


@pytest.fixture
def engine(fake_registry, monkeypatch):
    # A clock that barely advances, so that background work never becomes due on a loaded machine.
    clock = SimpleNamespace(monotonic=itertools.count(0, 1e-6).__next__)
    monkeypatch.setattr("avowal.scheduling.batcher.time", clock)
    with closing(Engine(fake_registry, fake_registry.metrics, Settings(threads=1))) as engine:
        engine.recordings._max_concurrent_clips = UTTERANCE_COUNT
        yield engine


def score_clip_during_recording(engine, queue, is_recording_queued, release):
    """Sends a clip once `is_recording_queued()`, and calls `release` once the clip is in `queue` too."""

    async def analyze_recording():
        audio = io.BytesIO(encode_wav(make_voiced_signal(UTTERANCE_COUNT)))
        captions = encode_srt(*((index, index + 1, f"Utterance {index}.") for index in range(UTTERANCE_COUNT)))
        recording = await engine.recordings.open_recording(audio, captions, RecordingOptions())
        return [utterance async for utterance in engine.recordings.analyze(recording)]

    async def run_both():
        recording_task = asyncio.create_task(analyze_recording())
        await wait_until_async(is_recording_queued)
        queue_depth = queue.get_queue_depth()
        clip_task = asyncio.create_task(engine.clips.predict_belief(make_voiced_clip(), CLIP_TRANSCRIPT))
        await wait_until_async(lambda: queue.get_queue_depth() > queue_depth)
        release()
        assert (await clip_task).transcript == CLIP_TRANSCRIPT
        assert [utterance.error for utterance in await recording_task] == [None] * UTTERANCE_COUNT

    asyncio.run(run_both())


def test_clip_is_preprocessed_before_queued_utterances(engine, fake_registry, blocker):
    pool = engine.stages.pools["clips"]
    intercept_preprocess(fake_registry, "belief", blocker)
    score_clip_during_recording(
        engine, pool, lambda: blocker.calls and pool.get_queue_depth() == UTTERANCE_COUNT - 1, blocker.release
    )
    assert [request.transcript for request in blocker.calls].index(CLIP_TRANSCRIPT) == 1


def test_clip_gets_the_next_batch_to_itself(engine, fake_registry, blocker):
    runner = fake_registry.get_runners("belief")[0]
    runner.batcher.close()
    # A single thread makes the order of the batches deterministic. Each has room for two items.
    runner.batcher = Batcher("belief", runner.predictor.model, lambda _: 1, 2, 1)
    get_model(fake_registry, "belief").on_batch = blocker

    def is_recording_queued():
        return blocker.calls and len(blocker.calls[0]) + runner.batcher.get_queue_depth() == UTTERANCE_COUNT

    score_clip_during_recording(engine, runner.batcher, is_recording_queued, blocker.release)
    batches = [[item.transcript for item in batch] for batch in blocker.calls]
    assert batches[1] == [CLIP_TRANSCRIPT]
    assert len(batches[2]) == 2
