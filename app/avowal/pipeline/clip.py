"""Scores one clip."""

from collections.abc import Awaitable
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Clip, make_no_speech_error
from avowal.audio.decode import decode
from avowal.audio.speech_check import contains_speech
from avowal.errors import InputError, TooLargeError
from avowal.formats.transcripts.reader import is_plain_text, read_clip_transcript
from avowal.pipeline.stages import StageRunner, select_processors
from avowal.results import BeliefResult, FusionRule, Notice, Scores, SincerityResult, TranscriptSource
from avowal.settings import Limits
from avowal.tasks.asr.preprocess import SpeechRequest
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.preprocess import BeliefInput, BeliefRequest
from avowal.tasks.predictor import Processors
from avowal.tasks.sincerity.preprocess import SincerityRequest
from avowal.tasks.voice.encoder import VoiceVector

BeliefProcessors = Processors[BeliefRequest, BeliefInput, BeliefOutput, BeliefResult]
_PROBE_SAMPLES = np.sin(np.arange(SAMPLE_RATE // 2, dtype=np.float32))


@dataclass(frozen=True)
class ModelNames:
    """None is the task's default."""

    belief: str | None = None
    sincerity: str | None = None


@dataclass
class _ClipFindings:
    """What one task has computed from a clip, for the next."""

    has_speech: bool | None = None
    voice: VoiceVector | None = None

    def detect_speech(self, clip: Clip) -> bool:
        if self.has_speech is None:
            self.has_speech = contains_speech(clip)
        return self.has_speech


class ClipPipeline:
    def __init__(self, stages: StageRunner, limits: Limits) -> None:
        self._stages, self._limits = stages, limits

    async def decode_clip(self, audio: BinaryIO, channel: int | None = None) -> Clip:
        return await self._stages.run_stage("decode", lambda: decode(audio, self._limits.max_clip_seconds, channel))

    async def read_transcript(self, content: bytes) -> str:
        """Plain text as it is, and a timed file as its words."""
        if is_plain_text(content):
            return read_clip_transcript(content)
        return await self._stages.run_stage("transcript", lambda: read_clip_transcript(content))

    async def predict_belief(
        self, clip: Clip | None, transcript: str | None, proposition: str | None = None, model: str | None = None
    ) -> BeliefResult:
        """Without a transcript the speech is recognized; without a clip the text alone is scored."""
        return await self._predict_belief(clip, _ClipFindings(), transcript, proposition, model)

    async def predict_sincerity(
        self, clip: Clip, fusion: FusionRule = "confidence", model: str | None = None
    ) -> SincerityResult:
        return await self._predict_sincerity(clip, _ClipFindings(), fusion, model)

    async def _predict_belief(
        self,
        clip: Clip | None,
        findings: _ClipFindings,
        transcript: str | None,
        proposition: str | None,
        model: str | None,
        source: TranscriptSource = "given",
        question: str = "",
    ) -> BeliefResult:
        """If the transcript proves to be an answer, it is scored against `question`."""
        processors: BeliefProcessors = await self._stages.get_processors("belief", model)
        self._check_length((transcript or "") + (proposition or ""))
        if transcript is None:
            if clip is None:
                raise InputError("audio_missing", "Send audio, a transcript or both. With curl: -F audio=@clip.wav")
            if processors.needs_transcript:
                recognizer = await self._stages.get_processors("asr")
                recognition = await self._stages.predict(recognizer, SpeechRequest(clip.samples))
                transcript, source = recognition.require_text(), "recognised"
                clip, findings.has_speech = Clip(clip.samples, clip.warnings + recognition.warnings), True
        request = BeliefRequest(clip, transcript or "", proposition, source)

        def build_request(context: str = "") -> BeliefRequest:
            has_speech = clip is None or findings.detect_speech(clip)
            return replace(request, question=context, has_speech=has_speech, voice=findings.voice)

        result, output = await self._stages.predict_with_output(processors, build_request)
        findings.voice = output.voice.vector if output.voice else None
        # Alone, "yeah" and "sure" are as likely to be backchannels.
        if question and result.speech_act in ("answer", "social"):
            answer, _ = await self._stages.predict_with_output(processors, partial(build_request, question))
            return answer if answer.speech_act == "answer" and answer.statement else result
        return result

    async def _predict_sincerity(
        self, clip: Clip, findings: _ClipFindings, fusion: FusionRule, model: str | None
    ) -> SincerityResult:
        def build_request() -> SincerityRequest:
            if not findings.detect_speech(clip):
                raise make_no_speech_error()
            return SincerityRequest(clip, fusion, findings.voice)

        processors = await self._stages.get_processors("sincerity", model)
        result: SincerityResult = (await self._stages.predict_with_output(processors, build_request))[0]
        return result

    async def score_clip(
        self,
        clip: Clip | None,
        transcript: str | None,
        proposition: str | None = None,
        source: TranscriptSource = "given",
        models: ModelNames | None = None,
        question: str = "",
    ) -> Scores:
        """From each task that has a model loaded. If one refuses the clip, the other's score is kept."""
        models, backend = models or ModelNames(), self._stages.backend
        errors: list[Notice] = []

        async def catch_refusal[Result](prediction: Awaitable[Result]) -> Result | None:
            try:
                return await prediction
            except InputError as error:
                errors.append(Notice(code=error.code, detail=error.detail))
                return None

        belief = sincerity = None
        findings = _ClipFindings(has_speech=True if source == "recognised" and transcript else None)
        if await backend.list_processors("belief"):
            belief = await catch_refusal(
                self._predict_belief(clip, findings, transcript, proposition, models.belief, source, question)
            )
        if clip and await backend.list_processors("sincerity"):
            sincerity = await catch_refusal(self._predict_sincerity(clip, findings, "confidence", models.sincerity))
        return Scores(belief=belief, sincerity=sincerity, error=next(iter(errors), None))

    async def check_proposition(self, proposition: str, models: ModelNames) -> None:
        """Refuses one that would fail for every utterance of a recording."""
        self._check_length(proposition)
        processors = await self._stages.get_processors("belief", models.belief)
        request = BeliefRequest(Clip(_PROBE_SAMPLES), "A word.", proposition)
        await self._stages.run_stage("prepare", lambda: processors.preprocess(request))

    def _check_length(self, text: str) -> None:
        if len(text) > (limit := self._limits.max_text_characters):
            raise TooLargeError(
                "transcript_too_long", f"The text is over the limit of {limit} characters. Send one utterance."
            )

    async def resolve_model_names(self, model: str | None) -> ModelNames:
        """That model for each task that has one of the name, and the default for the other."""
        if not model:
            return ModelNames()
        belief, sincerity = [await self._stages.backend.list_processors(task) for task in ("belief", "sincerity")]
        name = select_processors([*belief, *sincerity], model).name
        return ModelNames(*(name if any(p.name == name for p in loaded) else None for loaded in (belief, sincerity)))
