"""The GPU runtime: torch on a fixed set of padded shapes, each warmed and captured as a CUDA graph at load time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from avowal.audio.clip import Floats
from avowal.runtime.base import BatchEncoder, EncoderSource, HeadSource, Reducer, Transcriber, WhisperSource
from avowal.runtime.cuda_graphs import GraphCapturer
from avowal.runtime.tensors import copy_to_device
from avowal.runtime.torch_encoder import BucketedEncoder
from avowal.runtime.torch_whisper import TorchWhisper
from avowal.settings import RuntimeOptions


class TorchRuntime:
    computes_log_mel = True
    batch_seconds: float = 1200

    def __init__(self, options: RuntimeOptions, device: str, dtype: torch.dtype, use_graphs: bool = True) -> None:
        self.is_reduced_precision = dtype != torch.float32
        self._device, self._dtype, self._is_compiled = torch.device(device), dtype, options.torch_compile
        self._capturer = GraphCapturer(self._device, use_graphs)
        # Graphs share their input buffers and memory pool, so one thread enqueues at a time.
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(options.threads, thread_name_prefix="avowal-host")

    @property
    def description(self) -> str:
        features = [", CUDA graphs"] * self._capturer.is_enabled + [", compiled"] * self._is_compiled
        return f"torch {self._device}, {str(self._dtype).removeprefix('torch.')}{''.join(features)}"

    def load_encoder(self, source: EncoderSource, reduce: Reducer) -> BatchEncoder:
        encoder = source.build().eval().to(self._device, self._dtype)
        if self._is_compiled:
            encoder.compile(dynamic=True)
        return BucketedEncoder(encoder, source, reduce, self._dtype, self._capturer, self._lock)

    def load_head(self, source: HeadSource) -> tuple[Callable[[Floats], Floats], int]:
        # Heads stay in float32: they are tiny, and their inputs are not all of order one.
        head, device = source.build().eval().to(self._device), self._device

        @torch.inference_mode()
        def apply_head(rows: Floats) -> Floats:
            outputs: Floats = head(copy_to_device([rows], device)).cpu().numpy()
            return outputs

        return apply_head, head.input_width

    def load_transcriber(self, source: WhisperSource) -> Transcriber:
        return TorchWhisper(source, self._dtype, self._capturer, self._lock)

    def copy_to_device(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self._device)

    def map_on_host[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        return self._pool.map(function, items)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
