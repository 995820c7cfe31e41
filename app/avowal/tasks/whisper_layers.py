"""Whisper's first encoder layers, as a source of acoustic features."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors.numpy

from avowal.audio.mel import MelSpec
from avowal.bundles import hub
from avowal.files import compute_sha256
from avowal.runtime.base import EncoderSource

if TYPE_CHECKING:
    from avowal.runtime.encoders import Encoder


def describe_whisper_layers(
    model: hub.PinnedModel,
    layer_count: int,
    mel: MelSpec,
    max_seconds: float,
    base_models: Path | None,
    ranges: Path | None,
) -> EncoderSource:
    """The encoder that gives the frames of each of Whisper's first layers. `ranges` is a file of int8 input ranges."""

    def build() -> Encoder:
        # Imported here, so that a warm cache serves without torch.
        from avowal.runtime.encoders import WhisperEncoder

        directory = hub.fetch_models({"whisper": model}, base_models)["whisper"]
        return WhisperEncoder(directory, layer_count, outputs_every_layer=True)

    return EncoderSource(
        f"whisper{layer_count}-{model.content_hash}" + (f"-{compute_sha256(ranges)[:12]}" if ranges else ""),
        build,
        mel.max_steps,
        math.ceil(max_seconds / mel.window_seconds),
        mel,
        partial(safetensors.numpy.load_file, ranges) if ranges else None,
    )
