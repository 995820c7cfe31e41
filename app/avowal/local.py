"""The Python API: the models in the caller's process."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, Self

from avowal.audio.clip import Clip
from avowal.audio.sources import Audio, File, open_binary, read_clip_transcript_bytes, read_speakers
from avowal.pipeline.blocking import BlockingEngine
from avowal.pipeline.recording import RecordingOptions
from avowal.results import BeliefResult, FusionRule, Segmentation, SincerityResult, Utterance
from avowal.scheduling.registry import ModelRegistry
from avowal.settings import DEFAULT_SPEECH_MODEL, Settings

# A shipped bundle's name, or a bundle's directory.
Model = str | os.PathLike[str]


class Avowal:
    """Loads the models once. Any number of threads may call it, and their calls are batched together."""

    def __init__(
        self,
        belief_model: Model | Sequence[Model] = "default",
        sincerity_model: Model | Sequence[Model] = "default",
        *,
        speech_model: str = DEFAULT_SPEECH_MODEL,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        threads: int | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        base_models: str | os.PathLike[str] | None = None,
    ) -> None:
        fields = {
            "belief_model": _list_models(belief_model),
            "sincerity_model": _list_models(sincerity_model),
            "speech_model": speech_model,
            "device": device,
            "threads": threads,
            "cache_dir": cache_dir and os.fspath(cache_dir),
            "base_models": base_models and os.fspath(base_models),
        }
        settings = Settings.model_validate({name: value for name, value in fields.items() if value})
        self._blocking = BlockingEngine(ModelRegistry.load(settings), settings)
        self._clips = self._blocking.engine.clips

    def belief(
        self,
        audio: Audio | None = None,
        transcript: File | None = None,
        *,
        proposition: str | None = None,
        channel: int | None = None,
        sample_rate: int | None = None,
        model: str | None = None,
    ) -> BeliefResult:
        """Without a transcript the speech is recognized; without audio the text alone is scored."""
        clip, text = None if audio is None else self._decode_clip(audio, sample_rate, channel), None
        if transcript is not None:
            text = self._blocking.call(partial(self._clips.read_transcript, read_clip_transcript_bytes(transcript)))
        return self._blocking.call(partial(self._clips.predict_belief, clip, text, proposition, model))

    def sincerity(
        self,
        audio: Audio,
        *,
        fusion: FusionRule = "confidence",
        channel: int | None = None,
        sample_rate: int | None = None,
        model: str | None = None,
    ) -> SincerityResult:
        clip = self._decode_clip(audio, sample_rate, channel)
        return self._blocking.call(partial(self._clips.predict_sincerity, clip, fusion, model))

    def analyze(
        self,
        audio: Audio | None = None,
        transcript: File | None = None,
        *,
        proposition: str | None = None,
        speakers: int | File | None = None,
        segmentation: Segmentation = "sentences",
        channel: int | None = None,
        sample_rate: int | None = None,
        model: str | None = None,
    ) -> Iterator[Utterance]:
        """A whole recording, utterance by utterance. `speakers` is their number or an RTTM file."""
        options = RecordingOptions(
            channel, segmentation, speakers=read_speakers(speakers), proposition=proposition, model=model
        )
        with self._blocking.open_recording(audio, transcript, options, sample_rate) as recording:
            yield from self._blocking.analyze(recording)

    def close(self) -> None:
        self._blocking.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decode_clip(self, audio: Audio, sample_rate: int | None, channel: int | None) -> Clip:
        with open_binary(audio, sample_rate) as file:
            return self._blocking.call(partial(self._clips.decode_clip, file, channel))


def _list_models(models: Model | Sequence[Model]) -> list[str]:
    return [os.fspath(model) for model in ([models] if isinstance(models, str | os.PathLike) else models)]
