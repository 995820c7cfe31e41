"""Runs an engine for callers that have no event loop."""

import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

import anyio
from anyio.from_thread import BlockingPortal

from avowal.audio.sources import Audio, File, get_file_name, open_binary, read_transcript_bytes
from avowal.errors import AvowalError, make_closed_error
from avowal.pipeline.engine import Engine
from avowal.pipeline.recording import Recording, RecordingOptions
from avowal.results import Utterance
from avowal.scheduling.registry import ModelRegistry
from avowal.settings import Settings

log = logging.getLogger(__name__)


class BlockingEngine:
    def __init__(self, registry: ModelRegistry, settings: Settings) -> None:
        """Takes ownership of `registry`."""
        self.engine = Engine(registry, registry.metrics, settings)
        self._registry = registry
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._is_closed = False
        portal: Future[BlockingPortal] = Future()

        # Not start_blocking_portal: its finalizer would wait for a thread that a fork or an exit has stopped.
        async def run_portal() -> None:
            async with BlockingPortal() as running:
                portal.set_result(running)
                await running.sleep_until_stopped()

        self._thread = threading.Thread(target=anyio.run, args=[run_portal], name="avowal-engine", daemon=True)
        self._thread.start()
        self._portal = portal.result()

    def start[T](self, function: Callable[[], Awaitable[T]]) -> Future[T]:
        if os.getpid() != self._pid:
            detail = "The models were loaded before this process was forked. Load them in the child, or use spawn."
            raise AvowalError("forked", detail)
        with self._lock:
            if self._is_closed:
                raise make_closed_error()
            return self._portal.start_task_soon(function)

    def call[T](self, function: Callable[[], Awaitable[T]]) -> T:
        future = self.start(function)
        try:
            return future.result()
        except CancelledError:
            raise make_closed_error() from None

    @contextmanager
    def open_recording(
        self, audio: Audio | None, transcript: File | None, options: RecordingOptions, sample_rate: int | None = None
    ) -> Iterator[Recording]:
        content = None if transcript is None else read_transcript_bytes(transcript)
        with nullcontext() if audio is None else open_binary(audio, sample_rate) as file:
            options = replace(options, audio_name=get_file_name(audio))
            recording = self.call(partial(self.engine.recordings.open_recording, file, content, options))
            for warning in recording.warnings:
                log.warning("%s", warning.detail)
            yield recording

    def analyze(self, recording: Recording) -> Iterator[Utterance]:
        utterances = self.engine.recordings.analyze(recording)

        async def get_next() -> Utterance | None:
            return await anext(utterances, None)

        # If the caller stops early, the event loop finalizes the generator, which cancels its work.
        while utterance := self.call(get_next):
            yield utterance

    def close(self) -> None:
        """Ends every pending call with the error `closed`, and stops every thread."""
        if os.getpid() != self._pid:
            return
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
        with suppress(CancelledError):
            self._portal.call(self._portal.stop, True)
        self._thread.join()
        self.engine.close()
        self._registry.close()
