"""Computes voice vectors, or takes one that another model has computed in the same way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import safetensors.numpy

from avowal.audio.clip import Clip, Floats
from avowal.bundles import hub
from avowal.runtime.base import Runtime, Segment
from avowal.tasks.voice.pooling import pool_voice
from avowal.tasks.voice.spec import PROBE_PREFIX, RANGES_PREFIX, VoiceSpec
from avowal.tasks.whisper_layers import describe_whisper_layers


@dataclass(frozen=True)
class VoiceVector:
    # Equal for encoders that give the same values.
    key: str
    values: Floats


VoiceInput = VoiceVector | list[Segment]


@dataclass(frozen=True)
class VoicePreprocessor:
    spec: VoiceSpec
    key: str
    # For a runtime that computes log-mels for a whole batch.
    keeps_waveforms: bool = False

    def __call__(self, clip: Clip, computed: VoiceVector | None = None) -> VoiceInput:
        """`computed` is any model's vector for this clip."""
        if computed and computed.key == self.key:
            return computed
        return self.spec.mel.compute_segments(self.spec.conditioning.apply(clip), self.keeps_waveforms)


class VoiceEncoder:
    def __init__(
        self, spec: VoiceSpec, whisper: hub.PinnedModel, path: Path, runtime: Runtime, base_models: Path | None
    ) -> None:
        """`path` is a file of the role `VOICE_ROLE`."""
        arrays = safetensors.numpy.load_file(path)
        probe = {name: runtime.copy_to_device(array) for name, array in select_prefixed(arrays, PROBE_PREFIX).items()}
        source = replace(
            describe_whisper_layers(whisper, spec.layers, spec.mel, spec.conditioning.max_seconds, base_models, path),
            load_ranges=partial(select_prefixed, arrays, RANGES_PREFIX),
        )
        self._encode = runtime.load_encoder(source, partial(pool_voice, probe))
        key = f"{source.key} {spec.model_dump_json()} {runtime.description}"
        self.preprocess = VoicePreprocessor(spec, key, runtime.computes_log_mel)

    def __call__(self, inputs: Sequence[VoiceInput]) -> Iterator[VoiceVector]:
        """Starts at once, like a `BatchEncoder`."""
        vectors, key = self._encode([item for item in inputs if isinstance(item, list)]), self.preprocess.key
        return (VoiceVector(key, next(vectors)) if isinstance(item, list) else item for item in inputs)


def select_prefixed(arrays: Mapping[str, Floats], prefix: str) -> dict[str, Floats]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
