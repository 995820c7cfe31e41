"""Projects pooled frames onto the directions in which speakers differ most."""

from dataclasses import dataclass

from avowal.audio.clip import Floats
from avowal.tasks.speaker.preprocess import SpeakerInput


@dataclass(frozen=True)
class SpeakerPostprocessor:
    mean: Floats
    projection: Floats

    def __call__(self, _: SpeakerInput, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.projection
