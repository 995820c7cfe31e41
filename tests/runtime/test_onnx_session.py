"""When a session call uses all threads."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from avowal.runtime import onnx_session
from avowal.runtime.onnx_session import CONTENTION_COOLDOWN_SECONDS, MIN_MULTI_THREAD_INPUT_SIZE, Session

LARGE, SMALL = np.zeros(MIN_MULTI_THREAD_INPUT_SIZE), np.zeros(MIN_MULTI_THREAD_INPUT_SIZE - 1)


@pytest.fixture
def fake_runtime(monkeypatch):
    """Sessions that run `pending_callbacks` and return their thread count, and a clock that returns `now`."""
    fake_runtime = SimpleNamespace(now=0.0, pending_callbacks=[])

    def create_inference_session(path, threads):
        def run(outputs, inputs):
            while fake_runtime.pending_callbacks:
                fake_runtime.pending_callbacks.pop()()
            return [threads]

        return SimpleNamespace(run=run, get_inputs=list)

    monkeypatch.setattr(onnx_session, "create_inference_session", create_inference_session)
    monkeypatch.setattr(onnx_session, "time", SimpleNamespace(monotonic=lambda: fake_runtime.now))
    return fake_runtime


def test_only_a_large_input_uses_all_threads(fake_runtime):
    session = Session(Path(), threads=4)
    assert (session(SMALL), session(LARGE)) == (1, 4)


def test_overlapping_calls_force_one_thread_until_the_cooldown_ends(fake_runtime):
    session, overlapping_results = Session(Path(), threads=4), []
    with ThreadPoolExecutor(1) as pool:
        fake_runtime.pending_callbacks.append(lambda: overlapping_results.append(pool.submit(session, LARGE).result()))
        session(SMALL)
    assert overlapping_results == [1]
    fake_runtime.now = 0.9 * CONTENTION_COOLDOWN_SECONDS
    assert session(LARGE) == 1
    fake_runtime.now = 1.1 * CONTENTION_COOLDOWN_SECONDS
    assert session(LARGE) == 4
