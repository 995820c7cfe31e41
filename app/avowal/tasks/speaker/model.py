"""Pools Whisper's frames into their mean and deviation, for each sound of a batch."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from avowal.audio.clip import Floats
from avowal.bundles import hub
from avowal.runtime.base import EncoderSource, Runtime
from avowal.tasks.predictor import check_finite
from avowal.tasks.sincerity.aggregation import aggregate_batch
from avowal.tasks.sincerity.spec import Functionals
from avowal.tasks.speaker.preprocess import SpeakerInput
from avowal.tasks.speaker.spec import SpeakerConfig
from avowal.tasks.whisper_layers import describe_whisper_layers


class SpeakerModel:
    def __init__(self, source: EncoderSource, runtime: Runtime) -> None:
        self._encode = runtime.load_encoder(source, partial(aggregate_batch, spec=Functionals(), arrays={}))

    def __call__(self, inputs: Sequence[SpeakerInput]) -> list[Floats]:
        """A row for each sound of each input."""
        vectors = self._encode([segments for item in inputs for segments in item.segments])
        outputs = [np.stack(list(islice(vectors, len(item.segments)))) for item in inputs]
        check_finite(np.vstack(outputs))
        return outputs


def describe_encoder(
    whisper: hub.PinnedModel, config: SpeakerConfig, base_models: Path | None, ranges: Path | None = None
) -> EncoderSource:
    return describe_whisper_layers(whisper, config.layers, config.mel, config.max_seconds, base_models, ranges)
