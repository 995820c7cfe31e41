"""Scores every utterance of a recording."""

from collections.abc import AsyncGenerator
from functools import partial
from typing import BinaryIO

from avowal.errors import InputError
from avowal.formats.transcripts.reader import read_transcript
from avowal.pipeline.answers import attach_questions
from avowal.pipeline.clip import ClipPipeline
from avowal.pipeline.concurrency import map_concurrently
from avowal.pipeline.diarization import diarize_recording
from avowal.pipeline.planning import cut_by_transcript, plan_utterances
from avowal.pipeline.recording import Recording, RecordingOptions, UtteranceInput
from avowal.pipeline.relative import add_relative_to_stream
from avowal.pipeline.stages import StageRunner
from avowal.pipeline.utterances import recognize_utterances
from avowal.results import Notice, Scores, Utterance
from avowal.settings import Limits


class RecordingPipeline:
    def __init__(self, stages: StageRunner, clips: ClipPipeline, limits: Limits, max_concurrent_clips: int) -> None:
        self._stages, self._clips, self._limits = stages, clips, limits
        self._max_concurrent_clips = max_concurrent_clips

    async def open_recording(
        self, audio: BinaryIO | None, content: bytes | None, options: RecordingOptions
    ) -> Recording:
        """Refuses a bad recording or transcript file, before `analyze` gives any result."""
        stages, pool, transcript = self._stages, self._stages.pools["recordings"], None
        models = await self._clips.resolve_model_names(options.model)
        if content is not None:
            read = partial(read_transcript, content, options.sheet, needs_times=audio is not None)
            transcript = await stages.run_stage("transcript", read, "recordings")
        elif audio is None:
            raise InputError("audio_missing", "Send a recording, a transcript or both. With curl: -F audio=@call.wav")
        if transcript and not transcript.is_timed and options.speakers is not None:
            raise InputError("speakers_invalid", "speakers needs audio or a timed transcript. Leave it out.")
        if options.proposition:
            await self._clips.check_proposition(options.proposition, models)
        recording = await pool.run(partial(Recording, audio, transcript, options, self._limits))
        with stages.metrics.time_stage("survey"):
            if recording.has_audio:
                async for _ in pool.iterate_in_pool(recording.scan_audio()):
                    pass
                await diarize_recording(recording, stages)
            await pool.run(partial(plan_utterances, recording))
        return recording

    def analyze(self, recording: Recording) -> AsyncGenerator[Utterance]:
        utterances: AsyncGenerator[UtteranceInput]
        if recording.transcript:
            utterances = self._stages.pools["recordings"].iterate_in_pool(cut_by_transcript(recording))
        else:
            utterances = recognize_utterances(recording, self._stages)
        score = partial(self._score_utterance, recording)
        return add_relative_to_stream(
            map_concurrently(lambda pair: score(*pair), attach_questions(utterances), self._max_concurrent_clips)
        )

    async def _score_utterance(self, recording: Recording, utterance: UtteranceInput, question: str) -> Utterance:
        is_timed, proposition = not recording.transcript or recording.transcript.is_timed, recording.options.proposition
        cue, audio = utterance.cue, utterance.audio
        if isinstance(audio, InputError):
            scores = Scores(error=Notice(code=audio.code, detail=audio.detail))
        else:
            models = await self._clips.resolve_model_names(recording.options.model)
            scores = await self._clips.score_clip(audio, cue.text, proposition, utterance.source, models, question)
        return Utterance(
            start=round(cue.start, 3) if is_timed else None,
            end=round(cue.end, 3) if is_timed else None,
            channel=utterance.channel,
            speaker=cue.speaker,
            transcript=cue.text,
            question=question if question and scores.belief and scores.belief.speech_act == "answer" else None,
            **dict(scores),
        )
