"""Identifies which recognizer wrote a JSON transcript."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from avowal.formats.transcripts.assemblyai import SEGMENT_KEYS, read_assemblyai
from avowal.formats.transcripts.aws import read_aws
from avowal.formats.transcripts.cues import Cue, Transcript, make_unreadable_error, make_untimed_error
from avowal.formats.transcripts.deepgram import read_deepgram
from avowal.formats.transcripts.whisper import read_whisper

_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')


def is_json(head: str) -> bool:
    return bool(_JSON_START.match(head))


def read_json(text: str, allow_untimed: bool) -> Transcript:
    try:
        document = _parse_document(text)
    except ValueError as error:
        raise make_unreadable_error("JSON", f"it is truncated or malformed ({error})") from error
    if not (match := _identify_recognizer(document)):
        if allow_untimed and isinstance(document.get("text"), str):
            return Transcript([Cue(0, 0, document["text"])])
        keys = ", ".join(key[:30] for key in list(document)[:8])
        raise make_untimed_error(f"The JSON transcript has no timed segments or words (its keys: {keys}).")
    name, read = match
    try:
        return read(document)
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"]))[:100]
        raise make_unreadable_error(f"{name} JSON", f"{location}: {problem['msg']}") from error


def _parse_document(text: str) -> dict[str, Any]:
    lines = list(filter(str.strip, text.split("\n")))
    is_json_lines = len(lines) > 1 and all(line.startswith("{") for line in lines)
    document = list(map(from_json, lines)) if is_json_lines else from_json(text)
    if isinstance(document, dict) and not {"start", "end", "text"} <= document.keys():
        return document
    return {"segments": document if isinstance(document, list) else [document]}


def _identify_recognizer(document: dict[str, Any]) -> tuple[str, Callable[[object], Transcript]] | None:
    if isinstance(results := document.get("results"), dict):
        return ("Deepgram", read_deepgram) if results.keys() & {"channels", "utterances"} else ("AWS", read_aws)
    if document.keys() & {"segments", "transcription", "chunks"}:
        return "Whisper", read_whisper
    records = next((document[key] for key in (*SEGMENT_KEYS, "words") if document.get(key)), None)
    if not isinstance(records, list) or not isinstance(records[0], dict):
        return None
    if "word" in records[0]:
        return "Whisper", read_whisper
    # AssemblyAI's times are whole milliseconds. Another tool's seconds must not be divided by 1000.
    is_milliseconds = all(isinstance(record, dict) and isinstance(record.get("end"), int) for record in records)
    if is_milliseconds:
        return "AssemblyAI", read_assemblyai
    return "segment", lambda _: read_whisper({"segments": records})
