"""Warms up functions of fixed shapes, and captures them as CUDA graphs."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

log = logging.getLogger(__name__)


class GraphCapturer:
    def __init__(self, device: torch.device, use_graphs: bool) -> None:
        self.device = device
        self.is_cuda = device.type == "cuda"
        self.is_enabled = use_graphs and self.is_cuda
        if self.is_enabled:
            self._memory_pool = torch.cuda.graph_pool_handle()
            self._stream = torch.cuda.Stream()

    def capture(self, function: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """`function` reads only fixed buffers. Its result is valid until any graph of this capturer runs again."""
        if not self.is_cuda:
            return function
        if not self.is_enabled:
            function()
            return function
        # cuDNN, cuFFT and cuBLAS plan on their first call, which a capture does not allow.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            function()
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context restores the stream if the capture fails. Other models may be serving meanwhile.
            with (
                torch.cuda.stream(self._stream),
                torch.cuda.graph(graph, self._memory_pool, self._stream, capture_error_mode="thread_local"),
            ):
                output = function()
        except RuntimeError as error:
            log.warning("CUDA graph capture failed, so kernels are launched individually: %s", error)
            self.is_enabled = False
            return function

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay
