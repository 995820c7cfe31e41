"""The fields that each endpoint takes, in any kind of body, and their validation."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.datastructures import UploadFile

from avowal.errors import InputError
from avowal.results import FusionRule, Segmentation

FileSchema = WithJsonSchema({"type": "string", "format": "binary"})
TextSchema = WithJsonSchema({"type": "string"})
# Browsers send the optional fields that nobody filled in.
EmptyAsNone = BeforeValidator(lambda value: None if value == "" else value)
# Other services' names for these fields.
_FIELD_BY_ALIAS = {
    alias: name
    for name, aliases in {
        "audio": "file audio_file audio_base64 wav clip recording video",
        "transcript": "text words transcription utterance sentence captions subtitles",
        "proposition": "statement claim hypothesis",
        "speakers": "num_speakers n_speakers speaker_count rttm",
    }.items()
    for alias in aliases.split()
}


class Form(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    channel: Annotated[int | None, EmptyAsNone, WithJsonSchema({"type": "integer", "minimum": 0})] = Field(
        None, description="Score this channel alone, counting from 0."
    )
    model: str = Field("", description="A name from /models, or NAME@VERSION to refuse any other version.")


class BeliefForm(Form):
    audio: Annotated[UploadFile | None, EmptyAsNone, FileSchema] = Field(
        None, description="One utterance, in any common audio or video format."
    )
    transcript: Annotated[str | UploadFile | None, TextSchema] = Field(
        None, description="What the speaker says, as text or a file, timed or not. Leave it out to have it recognised."
    )
    proposition: str = Field("", description="The statement to rate. By default, the main claim.")


class SincerityForm(Form):
    audio: Annotated[UploadFile, FileSchema] = Field(description="One utterance, in any common audio or video format.")
    fusion: FusionRule = Field("confidence", description="Average the members' confidence, or let them vote.")


class AnalyzeForm(Form):
    audio: Annotated[UploadFile | None, EmptyAsNone, FileSchema] = Field(
        None, description="A whole recording, as audio or video. Without one the transcript is scored as text."
    )
    speakers: Annotated[str | UploadFile | None, EmptyAsNone, TextSchema] = Field(
        None, description="Their number, or an RTTM file. By default they are found."
    )
    transcript: Annotated[str | UploadFile | None, EmptyAsNone, FileSchema] = Field(
        None,
        description="SRT, WebVTT, TextGrid, ELAN, a recognizer's JSON, or a table with start, end and text. "
        "Without one the speech is recognised.",
    )
    proposition: str = Field("", description="A statement to rate every utterance against.")
    segmentation: Annotated[Segmentation, BeforeValidator(lambda value: value or "sentences")] = Field(
        "sentences", description="Rejoin captions and split them into sentences, or keep their cues."
    )


_CLIP_FIELDS = BeliefForm.model_fields.keys() | SincerityForm.model_fields.keys()
_ALL_FIELDS = _CLIP_FIELDS | AnalyzeForm.model_fields.keys()


def validate_fields[Schema: Form](values: Mapping[str, Any], schema: type[Schema]) -> Schema:
    """Refuses a field that would quietly be ignored, if it is meant as one of the service's."""
    # One form may be sent to both /belief and /sincerity.
    accepted_fields = schema.model_fields.keys() if schema is AnalyzeForm else _CLIP_FIELDS
    absent_fields = [name for name in schema.model_fields if name not in values]
    for name, value in values.items():
        if name in _ALL_FIELDS:
            if name not in accepted_fields and value != "":
                path = "/analyze" if name in AnalyzeForm.model_fields else "/sincerity"
                raise InputError("field_invalid", f"Only {path} reads the field {name}. Leave it out.")
        elif field := _find_intended_field(name, absent_fields):
            raise InputError("field_invalid", f"There is no field {name[:80]!r}. Name it {field}.")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise InputError("field_invalid", _describe_problem(error.errors()[0])) from error


def check_no_fields(names: Collection[str], location: str, remedy: str) -> None:
    """`names` come from a part of the request that is not read."""
    for name in names:
        if field := _find_intended_field(name, _ALL_FIELDS):
            raise InputError("field_invalid", f"The field {field} is not read from {location}. {remedy}")


def _find_intended_field(name: str, fields: Collection[str]) -> str | None:
    name = name[:80].lower()
    return next(iter(get_close_matches(_FIELD_BY_ALIAS.get(name, name), fields, 1, 0.8)), None)


def _describe_problem(problem: Mapping[str, Any]) -> str:
    if (field := problem["loc"][0]) == "audio":
        return "The request needs the field audio: base64 in JSON, or a file in a form. With curl: -F audio=@clip.wav"
    return f"The field {field} is not valid: {problem['msg']}."
