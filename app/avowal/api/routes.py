"""The endpoints that score. Their function names are their OpenAPI operation ids."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import StreamingResponse

from avowal.api.admission import RESERVE_ITEMS
from avowal.api.bodies import parse_item, read_batch_items, read_body, read_transcript_field
from avowal.api.fields import AnalyzeForm, BeliefForm, Form, SincerityForm
from avowal.api.problems import build_error_responses, describe_error
from avowal.api.schemas import (
    ANALYZE_RESPONSE,
    BELIEF_EXAMPLE,
    JSON_LINES,
    SINCERITY_EXAMPLE,
    Analysis,
    BeliefBatch,
    FailedItem,
    RecordingSummary,
    SincerityBatch,
)
from avowal.errors import InputError
from avowal.pipeline.concurrency import map_concurrently
from avowal.pipeline.engine import Engine
from avowal.pipeline.recording import Recording, RecordingOptions
from avowal.pipeline.summary import summarize_speakers
from avowal.results import BeliefResult, SincerityResult, Utterance
from avowal.settings import ServerSettings

ERROR_RESPONSES = build_error_responses(400, 401, 408, 413, 415, 422, 429, 500, 503, 504)


def create_clip_router(engine: Engine, settings: ServerSettings) -> APIRouter:
    router, clips = APIRouter(responses=ERROR_RESPONSES), engine.clips

    @router.post("/belief", responses=BELIEF_EXAMPLE)
    async def belief(form: Annotated[BeliefForm, _depend_on_body(BeliefForm, settings)]) -> BeliefResult:
        """How committed the speaker sounds to a statement, from -3 to 3."""
        transcript = None
        if form.transcript is not None:
            transcript = await clips.read_transcript(await read_transcript_field(form.transcript))
        clip = await clips.decode_clip(form.audio.file, form.channel) if form.audio else None
        return await clips.predict_belief(clip, transcript, form.proposition, form.model)

    @router.post("/sincerity", responses=SINCERITY_EXAMPLE)
    async def sincerity(form: Annotated[SincerityForm, _depend_on_body(SincerityForm, settings)]) -> SincerityResult:
        """How sincere the delivery sounds. This is not lie detection.

        The body may also be the file itself, as `audio/*`, with the other fields in the query.
        """
        clip = await clips.decode_clip(form.audio.file, form.channel)
        return await clips.predict_sincerity(clip, form.fusion, form.model)

    async def score_batch[Schema: Form, Result](
        request: Request, schema: type[Schema], score: Callable[[Schema], Awaitable[Result]]
    ) -> list[Result | FailedItem]:
        items = await read_batch_items(request, settings.max_requests)
        await request.scope[RESERVE_ITEMS](max(1, len(items)))

        async def iterate_items() -> AsyncIterator[Any]:
            for item in items:
                yield item

        async def score_item(item: Any) -> Result | FailedItem:
            try:
                return await score(await asyncio.to_thread(parse_item, item, schema))
            except InputError as error:
                return FailedItem(error=describe_error(error))

        async with aclosing(map_concurrently(score_item, iterate_items(), engine.max_concurrent_clips)) as results:
            return [result async for result in results]

    @router.post("/belief/batch")
    async def belief_batch(request: Request) -> BeliefBatch:
        """As /belief for each item, in order. A bad item gets an `error` in place of its result."""
        return BeliefBatch(results=await score_batch(request, BeliefForm, belief))

    @router.post("/sincerity/batch")
    async def sincerity_batch(request: Request) -> SincerityBatch:
        """As /sincerity for each item, in order. A bad item gets an `error` in place of its result."""
        return SincerityBatch(results=await score_batch(request, SincerityForm, sincerity))

    return router


def create_recording_router(engine: Engine, settings: ServerSettings) -> APIRouter:
    router = APIRouter(responses=ERROR_RESPONSES)

    async def open_recording(form: Annotated[AnalyzeForm, _depend_on_body(AnalyzeForm, settings)]) -> Recording:
        transcript = None if form.transcript is None else await read_transcript_field(form.transcript)
        speakers = None if form.speakers is None else await read_transcript_field(form.speakers)
        audio, audio_name = (form.audio.file, form.audio.filename or "") if form.audio else (None, "")
        options = RecordingOptions(
            form.channel, form.segmentation, audio_name, None, speakers, form.proposition, form.model
        )
        return await engine.recordings.open_recording(audio, transcript, options)

    @router.post("/analyze", response_class=StreamingResponse, responses=ANALYZE_RESPONSE)
    async def analyze(request: Request, recording: Annotated[Recording, Depends(open_recording)]) -> StreamingResponse:
        """Both scores for every utterance of a whole recording, then its summary, streamed as JSON Lines."""

        async def generate_lines() -> AsyncIterator[str]:
            utterances = []
            async with aclosing(engine.recordings.analyze(recording)) as stream:
                async for utterance in stream:
                    utterances.append(utterance)
                    yield utterance.to_json_line()
            yield _summarize(recording, utterances).model_dump_json(exclude_defaults=True, ensure_ascii=True) + "\n"

        headers = {"X-Audio-Duration": f"{recording.duration:.3f}", "X-Accel-Buffering": "no"}
        media_type = "text/plain" if request.headers.get("accept") == "text/plain" else JSON_LINES
        return StreamingResponse(generate_lines(), headers=headers, media_type=media_type)

    @router.post("/analyze/json")
    async def analyze_json(recording: Annotated[Recording, Depends(open_recording)]) -> Analysis:
        """As /analyze, in one object when all is scored: for clients that cannot read a stream."""
        async with aclosing(engine.recordings.analyze(recording)) as stream:
            utterances = [utterance async for utterance in stream]
        summary = _summarize(recording, utterances)
        return Analysis(duration=round(recording.duration, 3), utterances=utterances, summary=summary)

    return router


def _depend_on_body(schema: type[Form], settings: ServerSettings) -> Any:
    async def provide_form(request: Request) -> AsyncIterator[Form]:
        async with read_body(request, schema, settings.max_fields) as form:
            yield form

    return Depends(provide_form)


def _summarize(recording: Recording, utterances: list[Utterance]) -> RecordingSummary:
    return RecordingSummary(
        done=True,
        utterances=len(utterances),
        speakers=summarize_speakers(utterances, bool(recording.options.proposition)),
        unrecognized_seconds=None if recording.transcript else round(recording.unrecognized_seconds, 1),
        warnings=recording.warnings,
    )
