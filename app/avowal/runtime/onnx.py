"""The CPU runtime: compiled graphs, with one segment to a thread.

Segments never share a tensor: int8 scales would then make a score depend on the rest of its batch,
and on a CPU one segment already fills a core.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avowal.audio.clip import Floats
from avowal.runtime.artifact_cache import get_or_build_artifact
from avowal.runtime.base import BatchEncoder, EncoderSource, HeadSource, Reducer, Segment, Transcriber, WhisperSource
from avowal.runtime.onnx_session import GRAPH_FILE, Session
from avowal.settings import RuntimeOptions

# A CPU gains nothing from a larger batch, and the first caller would wait for the last.
BATCH_SECONDS_PER_THREAD = 10


class OnnxRuntime:
    computes_log_mel = False

    def __init__(self, options: RuntimeOptions, allow_int8: bool) -> None:
        self.batch_seconds: float = BATCH_SECONDS_PER_THREAD * options.threads
        self.is_reduced_precision = False
        self._options = options
        self._allow_int8 = allow_int8
        self._pool = ThreadPoolExecutor(options.threads, thread_name_prefix="avowal-encode")

    @property
    def description(self) -> str:
        return f"onnxruntime cpu, {'int8' if self.is_reduced_precision else 'float32'}"

    def load_encoder(self, source: EncoderSource, reduce: Reducer) -> BatchEncoder:
        load_ranges = source.load_ranges if self._allow_int8 else None

        def build(directory: Path) -> None:
            from avowal.runtime.onnx_export import export_encoder

            export_encoder(source.build(), directory / GRAPH_FILE, load_ranges() if load_ranges else None)

        # Text is seldom long enough to repay a second copy of its weights.
        threads = self._options.threads if source.max_segments > 1 else 1
        session, pool = (
            Session(self._get_artifact(source.key, bool(load_ranges), build) / GRAPH_FILE, threads),
            self._pool,
        )

        def encode_segment(segment: Segment) -> Floats:
            return session(segment[None])

        def reduce_frames(parts: list[Floats]) -> Floats:
            frames = np.hstack(parts) if len(parts) > 1 else parts[0]
            reduced: Floats = reduce(frames, np.ones((*frames.shape[:2], 1), np.float32))[0]
            return reduced

        def start_clip(segments: Sequence[Segment]) -> Callable[[], Floats]:
            if len(segments) == 1:
                return pool.submit(lambda: reduce_frames([encode_segment(segments[0])])).result
            parts = pool.map(encode_segment, segments)
            return lambda: reduce_frames(list(parts))

        return lambda clips: (get_result() for get_result in list(map(start_clip, clips)))

    def load_head(self, source: HeadSource) -> tuple[Callable[[Floats], Floats], int]:
        def build(directory: Path) -> None:
            from avowal.runtime.onnx_export import export_head

            export_head(source.build(), directory / GRAPH_FILE)

        session = Session(self._get_artifact(source.key, False, build) / GRAPH_FILE)
        return lambda rows: np.vstack([session(row[None]) for row in rows]), session.input_width

    def load_transcriber(self, source: WhisperSource) -> Transcriber:
        from avowal.runtime.onnx_whisper import OnnxWhisper

        def build(directory: Path) -> None:
            from avowal.runtime.onnx_export import export_whisper

            export_whisper(source, directory, self._allow_int8)

        directory = self._get_artifact(source.key, self._allow_int8, build)
        whisper = OnnxWhisper(directory, source, self._options.threads)
        return lambda chunks: list(self._pool.map(whisper.transcribe, chunks))

    def copy_to_device(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def map_on_host[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        return self._pool.map(function, items)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _get_artifact(self, key: str, is_int8: bool, build: Callable[[Path], None]) -> Path:
        self.is_reduced_precision |= is_int8
        return get_or_build_artifact(self._options.cache_dir, f"{key}-{'int8' if is_int8 else 'float32'}", build)
