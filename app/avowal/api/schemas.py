"""The responses that only HTTP gives, and the examples that the OpenAPI document shows."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from avowal.api.problems import Problem
from avowal.bundles.bundle import DataSource
from avowal.results import BeliefResult, ModelInfo, Notice, SincerityResult, SpeakerSummary, Utterance

JSON_LINES = "application/x-ndjson"
ScoringTask = Literal["belief", "sincerity"]


class LoadedModel(ModelInfo, frozen=True):
    task: ScoringTask
    default: bool = Field(description="Whether it answers requests that name no model.")
    runtime: str
    max_seconds: float
    data: list[DataSource]
    scores: dict[str, float] = Field(description="Measured on held-out data when it was trained.")


class Status(BaseModel):
    status: str


class FailedItem(BaseModel):
    error: Problem


class BeliefBatch(BaseModel):
    results: list[BeliefResult | FailedItem]


class SincerityBatch(BaseModel):
    results: list[SincerityResult | FailedItem]


class RecordingSummary(BaseModel):
    """The last line of /analyze."""

    done: bool
    utterances: int
    speakers: list[SpeakerSummary]
    unrecognized_seconds: float | None = Field(
        None, description="Sound that gave no words, if there was no transcript."
    )
    warnings: list[Notice] = Field([], description="What part of the input got no utterance.")


class Analysis(BaseModel):
    duration: float = Field(description="The recording's seconds.")
    utterances: list[Utterance]
    summary: RecordingSummary


def _build_example_response(body: dict[str, Any]) -> dict[int | str, dict[str, Any]]:
    model = {"name": "default", "version": "0123456789ab", "trained_on": "..."}
    return {200: {"content": {"application/json": {"example": body | {"warnings": [], "model": model}}}}}


BELIEF_EXAMPLE = _build_example_response(
    {
        "belief": -1.8,
        "label": "probably_false",
        "statement": "the train is going to be on time",
        "speech_act": "statement",
        "claims": [
            {
                "text": "the train is going to be on time",
                "start": 14,
                "end": 46,
                "marker": "I don't think",
                "belief": -1.8,
                "label": "probably_false",
            }
        ],
        "interval": [-3.0, -0.5],
        "modalities": {"text": -1.8, "audio": 3.0},
        "transcript": "I don't think the train is going to be on time.",
        "transcript_source": "given",
        "duration": 3.2,
    }
)
SINCERITY_EXAMPLE = _build_example_response(
    {
        "label": "sincere",
        "probability": 0.58,
        "confident": False,
        "delivery": 0.4,
        "relative": 0.3,
        "fusion": "confidence",
        "members": [{"name": "funcs-whisper2-ridge", "label": "sincere", "probability": 0.61}],
        "duration": 3.2,
    }
)
ANALYZE_RESPONSE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A line for each `Utterance`, then a `RecordingSummary`. "
        "It is labelled as plain text for a caller that accepts only that.",
        "content": {media_type: {"schema": {"type": "string"}} for media_type in (JSON_LINES, "text/plain")},
    }
}
