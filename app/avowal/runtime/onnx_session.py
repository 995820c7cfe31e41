"""Runs one ONNX graph. Any number of threads may call it at once."""

import math
import threading
import time
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from avowal.audio.clip import Floats

GRAPH_FILE, INPUT_NAME = "graph.onnx", "inputs"
# That fused kernel is several times slower than the two that it replaces.
DISABLED_OPTIMIZERS = ["SkipLayerNormFusion"]
# The values in 6 s of log-mel. On less, synchronization costs threads much of what they gain.
MIN_MULTI_THREAD_INPUT_SIZE = 48_000
# Under load a graph is often idle for a moment while the cores are not, and extra threads only add contention.
CONTENTION_COOLDOWN_SECONDS = 1

# ORT_DISABLE_TELEMETRY has no effect if the host program loaded ONNX Runtime before it imported this package.
onnxruntime.disable_telemetry_events()


class Session:
    def __init__(self, path: Path, threads: int = 1) -> None:
        """A call runs on its caller's thread, but a large one uses all `threads` if no calls have overlapped lately.

        The output is the same either way. More than one thread costs a second copy of the weights.
        """
        self._single_thread_session = self._multi_thread_session = create_inference_session(path, 1)
        if threads > 1:
            self._multi_thread_session = create_inference_session(path, threads)
        self._calling_threads: set[int] = set()
        self._contended_until = -math.inf

    @property
    def input_width(self) -> int:
        return int(self._single_thread_session.get_inputs()[0].shape[-1])

    def __call__(self, inputs: NDArray[Any]) -> Floats:
        self._calling_threads.add(threading.get_ident())
        try:
            if len(self._calling_threads) > 1:
                self._contended_until = time.monotonic() + CONTENTION_COOLDOWN_SECONDS
            uses_all_threads = time.monotonic() > self._contended_until and inputs.size >= MIN_MULTI_THREAD_INPUT_SIZE
            session = self._multi_thread_session if uses_all_threads else self._single_thread_session
            output: Floats = session.run(None, {INPUT_NAME: inputs})[0]
        finally:
            self._calling_threads.remove(threading.get_ident())
        return output


def create_inference_session(
    graph: Path | bytes, threads: int, profile_prefix: Path | None = None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # A spinning thread would take its core from other clips.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Memory plans are kept for each input shape, and nearly every clip has a new one.
    options.enable_mem_pattern = False
    # An arena never releases its peak allocation.
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 3
    # Our weights have 7 bits and cannot saturate, so they need not be made unsigned, at half the speed.
    options.add_session_config_entry("session.x64quantprecision", "0")
    if profile_prefix:
        options.enable_profiling, options.profile_file_prefix = True, str(profile_prefix)
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=DISABLED_OPTIMIZERS
    )
