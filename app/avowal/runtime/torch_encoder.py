"""Runs log-mel, an encoder and a reducer as one fixed-shape function for each bucket."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from avowal.audio.clip import Floats
from avowal.audio.mel import FFT_SIZE, HANN, HOP_LENGTH, MelSpec, compute_mel_filters, scale_log_mel
from avowal.runtime.base import EncoderSource, Reducer, Segment
from avowal.runtime.buckets import Bucket, assign_buckets, list_buckets
from avowal.runtime.cuda_graphs import GraphCapturer
from avowal.runtime.encoders import Encoder
from avowal.runtime.tensors import copy_to_device


class BatchLogMel:
    """`compute_log_mel` for padded waveforms shaped (clips, segments, samples)."""

    def __init__(self, spec: MelSpec, device: torch.device) -> None:
        self._dynamic_range = spec.log10_dynamic_range
        self._hann = torch.tensor(HANN, device=device)
        self._filters = torch.tensor(compute_mel_filters(spec.bands, spec.max_frequency), device=device)

    def __call__(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`lengths` counts each segment's frames. Frames past it are zero."""
        spectrum = torch.fft.rfft(waveforms.unfold(-1, FFT_SIZE, HOP_LENGTH) * self._hann)[..., : len(self._filters)]
        log_power = ((spectrum.real.square() + spectrum.imag.square()) @ self._filters).clamp(min=1e-10).log10()
        is_padding = (torch.arange(log_power.shape[2], device=lengths.device) >= lengths[..., None])[..., None]
        # Each clip's floor comes from the frames of all its segments, and of no other clip.
        peaks = log_power.masked_fill(is_padding, -math.inf).amax(dim=(1, 2, 3), keepdim=True)
        mel: Tensor = scale_log_mel(torch.maximum(log_power, peaks - self._dynamic_range))
        return mel.masked_fill(is_padding, 0)


@dataclass(frozen=True)
class _BucketFunction:
    inputs: Tensor
    lengths: Tensor
    run: Callable[[], Tensor]


class BucketedEncoder:
    @torch.inference_mode()
    def __init__(
        self,
        encoder: Encoder,
        source: EncoderSource,
        reduce: Reducer,
        dtype: torch.dtype,
        capturer: GraphCapturer,
        lock: AbstractContextManager[object],
    ) -> None:
        self._encoder, self._reduce, self._capturer, self._lock = encoder, reduce, capturer, lock
        # An encoder without weights, such as a feature selection, may see values outside the range of float16.
        self._dtype = dtype if list(encoder.parameters()) else torch.float32
        self._mel = BatchLogMel(source.mel, capturer.device) if source.mel else None
        buckets = list_buckets(source.max_steps, source.max_segments) if encoder.supports_padding else []
        # Largest first, so that the graphs' shared memory pool grows once.
        self._functions = {bucket: self._capture(bucket) for bucket in sorted(buckets, key=math.prod, reverse=True)}
        if capturer.is_cuda:
            # Fills the cache of pinned host memory.
            for function in self._functions.values():
                self._allocate_staging(function.inputs)

    @torch.inference_mode()
    def __call__(self, clips: Sequence[Sequence[Segment]]) -> Iterator[Floats]:
        if not self._functions:
            return iter([self._run_unpadded(segments) for segments in clips])
        lengths = [list(map(self._count_steps, segments)) for segments in clips]
        passes = [
            (indices, self._enqueue(bucket, [clips[index] for index in indices]))
            for bucket, indices in assign_buckets(lengths, list(self._functions))
        ]
        return _download_in_order(passes)

    def _count_steps(self, segment: Segment) -> int:
        return (len(segment) - FFT_SIZE) // HOP_LENGTH + 1 if self._mel else len(segment)

    def _capture(self, bucket: Bucket) -> _BucketFunction:
        example = self._encoder.create_example()
        sample_count = (bucket.step_count - 1) * HOP_LENGTH + FFT_SIZE
        shape = (*bucket[:2], sample_count) if self._mel else (*bucket, example.shape[1])
        inputs = torch.zeros(shape, dtype=example.dtype, device=self._capturer.device)
        lengths = torch.full(bucket[:2], bucket.step_count, device=self._capturer.device)
        return _BucketFunction(inputs, lengths, self._capturer.capture(lambda: self._run_padded(inputs, lengths)))

    def _allocate_staging(self, like: Tensor) -> Tensor:
        """Pinned memory lets the copy to the device run without the host waiting for it."""
        return torch.empty(like.shape, dtype=like.dtype, pin_memory=self._capturer.is_cuda)

    def _enqueue(self, bucket: Bucket, clips: Sequence[Sequence[Segment]]) -> Tensor:
        function = self._functions[bucket]
        staged_inputs, staged_lengths = map(self._allocate_staging, (function.inputs, function.lengths))
        inputs, lengths = staged_inputs.numpy(), staged_lengths.numpy()
        lengths[:] = 0
        for row, segments in enumerate(clips):
            for column, segment in enumerate(segments):
                inputs[row, column, : len(segment)], inputs[row, column, len(segment) :] = segment, 0
                lengths[row, column] = self._count_steps(segment)
        inputs[lengths == 0] = 0
        with self._lock:
            function.inputs.copy_(staged_inputs, non_blocking=True)
            function.lengths.copy_(staged_lengths, non_blocking=True)
            return function.run()[: len(clips)].clone()

    def _run_padded(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        inputs = self._mel(inputs, lengths) if self._mel else inputs
        # Attention over an empty row would give NaN.
        frames = self._encoder(self._cast(inputs.flatten(0, 1)), lengths.flatten().clamp(min=1))
        positions = torch.arange(frames.shape[1], device=frames.device)
        is_valid = (positions < self._encoder.count_frames(lengths)[..., None]).reshape(len(lengths), -1, 1)
        frames = frames.reshape(len(lengths), -1, frames.shape[2]).float()
        reduced: Tensor = self._reduce(frames.masked_fill(~is_valid, 0), is_valid.float())
        return reduced

    def _run_unpadded(self, segments: Sequence[Segment]) -> Floats:
        inputs = (self._cast(copy_to_device([segment], self._capturer.device))[None] for segment in segments)
        frames = torch.cat(list(map(self._encoder, inputs)), dim=1).float()
        return np.asarray(self._reduce(frames, torch.ones_like(frames[..., :1]))[0].cpu())

    def _cast(self, inputs: Tensor) -> Tensor:
        return inputs.to(self._dtype) if inputs.is_floating_point() else inputs


def _download_in_order(passes: Sequence[tuple[list[int], Tensor]]) -> Iterator[Floats]:
    rows = {index: row for indices, output in passes for index, row in zip(indices, output.cpu().numpy(), strict=True)}
    yield from (rows[index] for index in range(len(rows)))
