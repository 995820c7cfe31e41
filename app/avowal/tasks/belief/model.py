"""Scores a batch: each branch's encoder and pooling, then the fusion."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avowal.audio.clip import Floats
from avowal.bundles.bundle import Bundle
from avowal.runtime.arrays import Array
from avowal.runtime.base import EncoderSource, HeadSource, Runtime
from avowal.tasks.belief.pooling import pool_frames
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.preprocess import BeliefInput
from avowal.tasks.belief.spec import AudioSpec, BeliefConfig, Branch, TextSpec
from avowal.tasks.belief.voice_head import VoiceHead
from avowal.tasks.predictor import check_finite
from avowal.tasks.voice.encoder import select_prefixed

if TYPE_CHECKING:
    from avowal.tasks.belief.network import BeliefNetwork


class BeliefModel:
    def __init__(
        self, bundle: Bundle, runtime: Runtime, base_models: Path | None, int8_branches: Collection[Branch]
    ) -> None:
        @cache
        def load_network() -> BeliefNetwork:
            # Imported here, so that a warm cache serves without torch.
            from avowal.tasks.belief.network import load_trained_network

            return load_trained_network(bundle, base_models)

        config = bundle.parse_config(BeliefConfig)
        network = config.network
        self.voice_head = config.voice and VoiceHead(bundle, config.voice, runtime, base_models)
        self._finds_claims = network.finds_claims
        self._encoders = {
            branch: runtime.load_encoder(
                _describe_encoder(bundle, branch, load_network, branch in int8_branches),
                _keep_frames if spec.pooling == "salience" else partial(pool_frames, spec.pooling),
            )
            for branch, spec in network.branches.items()
        }
        self._fuse, self._input_width = runtime.load_head(
            HeadSource(f"belief-{bundle.info.version}-fusion", lambda: load_network().fusion)
        )
        load_network.cache_clear()

    def __call__(self, inputs: Sequence[BeliefInput]) -> list[BeliefOutput]:
        voices = self.voice_head([item.voice for item in inputs]) if self.voice_head else [None] * len(inputs)
        pooled = {
            branch: encode([item.features[branch] for item in inputs if branch in item.features])
            for branch, encode in self._encoders.items()
        }
        rows = np.zeros((len(inputs), self._input_width), np.float32)
        frames: list[Floats | None] = [None] * len(inputs)
        if self._finds_claims:
            # A GPU's frames include its padding.
            tokens = [row[: len(item.features["text"][0])] for row, item in zip(pooled["text"], inputs, strict=True)]
            check_finite(np.vstack(tokens))
            pooled["text"], frames = map(_pool_tokens, tokens), list(tokens)
        for row, item in zip(rows, inputs, strict=True):
            # Text is the first branch, and the only one that an input can have alone.
            vector = np.concatenate([next(vectors) for branch, vectors in pooled.items() if branch in item.features])
            row[: len(vector)] = vector
        check_finite(scores := self._fuse(rows))
        parts = zip(scores, frames, voices, strict=True)
        return [BeliefOutput(row, tokens, voice=voice) for row, tokens, voice in parts]


def _pool_tokens(frames: Floats) -> Floats:
    pooled: Floats = pool_frames("salience", frames[None], np.ones((1, len(frames), 1), np.float32))[0]
    return pooled


def _keep_frames(frames: Array, _: Array) -> Array:
    return frames


def _describe_encoder(
    bundle: Bundle, branch: Branch, load_network: Callable[[], BeliefNetwork], allow_int8: bool
) -> EncoderSource:
    def load_ranges() -> dict[str, Floats]:
        return select_prefixed(bundle.load_arrays("ranges"), f"{branch}.")

    network = bundle.parse_config(BeliefConfig).network
    describe = partial(
        EncoderSource,
        f"belief-{bundle.info.version}-{branch}",
        lambda: load_network().get_encoder(branch),
        load_ranges=load_ranges if allow_int8 else None,
    )
    if isinstance(spec := network.branches[branch], AudioSpec):
        max_segments = math.ceil(network.conditioning.max_seconds / spec.window_seconds)
        return describe(spec.mel.max_steps if spec.mel else 0, max_segments, spec.mel)
    return describe(spec.max_tokens if isinstance(spec, TextSpec) else 1)
