"""Whisper on a GPU: batched greedy decoding, in which every step has the same shapes and is one CUDA graph."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from avowal.audio.mel import WHISPER_MAX_TOKENS, WHISPER_WINDOW_STEPS
from avowal.runtime.base import Hypothesis, SpeechChunk, WhisperSource
from avowal.runtime.buckets import split_batch
from avowal.runtime.cuda_graphs import GraphCapturer
from avowal.runtime.encoders import WhisperEncoder
from avowal.runtime.tensors import copy_to_device
from avowal.runtime.whisper_decoder import WhisperDecoder
from avowal.runtime.whisper_outputs import build_hypothesis

BATCH_SIZES = (1, 4, 16)
# Checking whether every row has finished makes the host wait for the device.
STEPS_PER_CHECK = 4


class TorchWhisper:
    @torch.inference_mode()
    def __init__(
        self, source: WhisperSource, dtype: torch.dtype, capturer: GraphCapturer, lock: AbstractContextManager[object]
    ) -> None:
        encoder = WhisperEncoder(source.locate()).eval().to(capturer.device, dtype)
        decoder = WhisperDecoder(source.locate(), source.alignment_heads).eval().to(capturer.device, dtype)
        self._lock = lock
        self._batches = {
            size: _DecodingBatch(encoder, decoder, source, size, capturer) for size in reversed(BATCH_SIZES)
        }

    @torch.inference_mode()
    def __call__(self, chunks: Sequence[SpeechChunk]) -> list[Hypothesis]:
        builders: list[Callable[[], Hypothesis]] = []
        for size in split_batch(len(chunks), BATCH_SIZES):
            with self._lock:
                builders += self._batches[size].transcribe(chunks[len(builders) :][:size])
        return [build() for build in builders]


class _DecodingBatch:
    """The buffers and the graphs for one batch size."""

    def __init__(
        self,
        encoder: WhisperEncoder,
        decoder: WhisperDecoder,
        source: WhisperSource,
        size: int,
        capturer: GraphCapturer,
    ) -> None:
        self._encoder, self._decoder, self._prompt = encoder, decoder, (prompt := source.prompt)
        config, dtype, device = decoder.model.config, decoder.output.weight.dtype, capturer.device
        head_count, head_width = decoder.head_count, decoder.head_width
        frame_count = encoder.count_frames(WHISPER_WINDOW_STEPS)
        length = 8 * math.ceil((len(prompt.tokens) + WHISPER_MAX_TOKENS + 1 + STEPS_PER_CHECK) / 8)

        def allocate(*shape: int, dtype: torch.dtype = dtype) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=device)

        self._mel = allocate(size, WHISPER_WINDOW_STEPS, config.num_mel_bins)
        self._self_cache = allocate(decoder.layer_count, 2, size, head_count, length, head_width)
        cross_cache = allocate(decoder.layer_count, 2, size, head_count, 1, frame_count, head_width)
        self._projections = [projection for keys, values in cross_cache for projection in (keys.mT, values)]
        self._attention = allocate(size, length, len(source.alignment_heads), frame_count)
        self._tokens = allocate(size, length, dtype=torch.int64)
        self._tokens[:, : len(prompt.tokens)] = torch.tensor(prompt.tokens, device=device)
        self._position = allocate(1, dtype=torch.int64)
        self._token_limits = allocate(size, dtype=torch.int64)
        self._is_finished = allocate(size, dtype=torch.bool)
        self._log_probability = allocate(size, dtype=torch.float32)
        # Those after the first prompt token give the language and the probability of no speech.
        self._first_logits = allocate(size, config.vocab_size, dtype=torch.float32)
        self._suppression, self._first_suppression = allocate(2, config.vocab_size, dtype=torch.float32)
        self._suppression[prompt.suppressed] = -math.inf
        self._suppression[prompt.end_of_text + 1 :] = -math.inf
        self._first_suppression[prompt.suppressed_at_start] = -math.inf
        self._run_encoder, self._run_step = capturer.capture(self._encode), capturer.capture(self._decode_step)

    def transcribe(self, chunks: Sequence[SpeechChunk]) -> list[Callable[[], Hypothesis]]:
        """Each function does the remaining work on the host, which needs no lock."""
        prompt, count, device = self._prompt, len(chunks), self._mel.device
        padded = [np.pad(chunk.mel, ((0, WHISPER_WINDOW_STEPS - len(chunk.mel)), (0, 0)))[None] for chunk in chunks]
        self._mel[:count] = copy_to_device(padded, device)
        limits = np.pad([chunk.max_tokens for chunk in chunks], (0, len(self._mel) - count))
        self._token_limits.copy_(copy_to_device([limits], device))
        self._run_encoder()
        while not self._is_finished.all():
            for _ in range(STEPS_PER_CHECK):
                self._run_step()
        generated, log_probabilities = self._tokens[:, len(prompt.tokens) :].tolist(), self._log_probability.tolist()
        first_logits = self._first_logits[:count].to("cpu", copy=True).numpy()
        hypotheses: list[Callable[[], Hypothesis]] = []
        for row, chunk in enumerate(chunks):
            tokens, attention = generated[row][: generated[row].index(prompt.end_of_text)], None
            if chunk.needs_times:
                weights = self._attention[row, : len(prompt.tokens) + len(tokens), :, : chunk.frame_count]
                attention = weights.to("cpu", torch.float32, copy=True).numpy()
            hypotheses.append(
                partial(build_hypothesis, prompt, tokens, log_probabilities[row], first_logits[row], attention)
            )
        return hypotheses

    def _encode(self) -> Tensor:
        for buffer, projection in zip(self._projections, self._decoder(self._encoder(self._mel)), strict=True):
            buffer.copy_(projection)
        for state in (self._position, self._is_finished, self._log_probability):
            state.zero_()
        return self._position

    def _decode_step(self) -> Tensor:
        """Reads the token at the current position and writes the next. It has no branch on a tensor's value."""
        prompt_length, end_of_text = len(self._prompt.tokens), self._prompt.end_of_text
        tokens = self._tokens.index_select(1, self._position)[:, 0]
        logits, attention = self._decoder.compute_step(tokens, self._position, self._projections, self._attend_to_past)
        self._attention.index_copy_(1, self._position, attention[:, None])
        self._first_logits.copy_(torch.where(self._position == 0, logits, self._first_logits))
        self._position += 1
        generated_count = self._position - prompt_length
        logits = logits + self._suppression + torch.where(generated_count == 0, self._first_suppression, 0)
        log_probability, token = logits.log_softmax(dim=1).max(dim=1)
        is_generating = (generated_count >= 0) & ~self._is_finished
        self._log_probability += torch.where(is_generating, log_probability, 0)
        token = token.masked_fill(self._is_finished | (generated_count >= self._token_limits), end_of_text)
        token = torch.where(generated_count >= 0, token, self._tokens.index_select(1, self._position)[:, 0])
        self._tokens.index_copy_(1, self._position, token[:, None])
        self._is_finished |= token == end_of_text
        return self._position

    def _attend_to_past(self, index: int, queries: Tensor, new_keys: Tensor, new_values: Tensor) -> Tensor:
        keys, values = self._self_cache[index]
        keys.index_copy_(2, self._position, new_keys)
        values.index_copy_(2, self._position, new_values)
        is_visible = torch.arange(keys.shape[2], device=keys.device) <= self._position
        return scaled_dot_product_attention(queries, keys, values, is_visible[None, None, None])
