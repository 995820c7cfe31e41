"""Computes what a sincerity model reads from a clip: openSMILE's descriptors and Whisper's input."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from avowal.audio import smile
from avowal.audio.clip import Clip
from avowal.audio.smile import Descriptors, SmileSet
from avowal.results import FusionRule, Notice
from avowal.runtime.base import Segment
from avowal.tasks.sincerity.spec import DescriptorSet, Preprocessing, get_whisper_layers
from avowal.tasks.voice.encoder import VoiceInput, VoicePreprocessor, VoiceVector


@dataclass(frozen=True)
class SincerityRequest:
    clip: Clip
    fusion: FusionRule = "confidence"
    # Any model's vector for this clip.
    voice: VoiceVector | None = None


@dataclass(frozen=True)
class SincerityInput:
    smile_descriptors: dict[DescriptorSet, Descriptors]
    whisper_segments: list[Segment]
    fusion: FusionRule
    duration: float
    warnings: tuple[Notice, ...]
    voice: VoiceInput | None = None

    @property
    def cost_seconds(self) -> float:
        return self.duration


@dataclass(frozen=True)
class SincerityPreprocessor:
    descriptor_sets: Collection[DescriptorSet]
    spec: Preprocessing
    # The sets whose functionals will not be read.
    frames_only: Collection[DescriptorSet] = ()
    # For a runtime that computes log-mels for a whole batch.
    keeps_waveforms: bool = False

    def __call__(self, request: SincerityRequest) -> SincerityInput:
        clip, layers = request.clip, get_whisper_layers(self.descriptor_sets)
        descriptors, segments = {}, []
        if smile_sets := [name for name in self.descriptor_sets if name not in layers]:
            samples = self.spec.opensmile.apply(clip)
            descriptors = {
                name: smile.extract_descriptors(samples, cast(SmileSet, name), name in self.frames_only)
                for name in smile_sets
            }
        if layers:
            segments = self.spec.mel.compute_segments(self.spec.whisper.apply(clip), self.keeps_waveforms)
        return SincerityInput(descriptors, segments, request.fusion, clip.duration, clip.warnings)


def preprocess_voice_request(preprocess: VoicePreprocessor, request: SincerityRequest) -> SincerityInput:
    clip = request.clip
    return SincerityInput({}, [], request.fusion, clip.duration, clip.warnings, preprocess(clip, request.voice))
