"""Reads a request's body within its limits: a form, JSON, or raw audio."""

import asyncio
import base64
import codecs
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser

from avowal.api.fields import AnalyzeForm, Form, SincerityForm, check_no_fields, validate_fields
from avowal.errors import InputError, MalformedError, TooLargeError
from avowal.formats.transcripts.reader import MAX_TRANSCRIPT_BYTES, check_size

RAW_AUDIO_TYPES = ("audio/", "video/", "application/octet-stream")
# Each parsed value takes tens of bytes of memory, however few it took in the body.
MAX_JSON_DELIMITERS = 1_000_000
_FORM_HINT = "Send a complete multipart/form-data body. With curl: -F audio=@clip.wav"
_URL_SAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


class _Parser(MultiPartParser):
    # Admission bounds the total, and a clip this small then never touches the disk.
    spool_max_size = 8_000_000
    is_complete = False

    def on_end(self) -> None:
        self.is_complete = True


@asynccontextmanager
async def read_body[Schema: Form](request: Request, schema: type[Schema], max_fields: int) -> AsyncIterator[Schema]:
    """Its files are deleted on exit."""
    content_type = _get_content_type(request)
    if content_type.startswith(RAW_AUDIO_TYPES) and schema is SincerityForm:
        audio = UploadFile(io.BytesIO(await request.body()))
        data = FormData([("audio", audio), *request.query_params.multi_items()])
    else:
        _check_query(request)
        if content_type == "application/json" and schema is not AnalyzeForm:
            yield await asyncio.to_thread(parse_item, await _read_json(request), schema)
            return
        data = await _parse_form(request, max_fields)
    try:
        for name in schema.model_fields:
            if len(data.getlist(name)) > 1:
                raise InputError("field_invalid", f"The field {name} is given twice. Send one in each request.")
        yield validate_fields(dict(data), schema)
    finally:
        for _, value in data.multi_items():
            if isinstance(value, UploadFile):
                value.file.close()


async def read_batch_items(request: Request, max_count: int) -> list[Any]:
    """Not yet validated, so that a bad item fails alone."""
    _check_query(request)
    is_json = _get_content_type(request) == "application/json"
    body = await _read_json(request) if is_json else None
    if not isinstance(body, dict) or not isinstance(items := body.pop("items", None), list):
        raise InputError("field_invalid", 'Send {"items": [...]}, with the header Content-Type: application/json.')
    check_no_fields(list(body)[:100], "outside the items", "Put it in each item.")
    if len(items) > max_count:
        raise TooLargeError("batch_too_large", f"A batch holds at most {max_count} items, not {len(items)}. Split it.")
    return items


def parse_item[Schema: Form](item: Any, schema: type[Schema]) -> Schema:
    """A JSON object, in which null is an absent field and `audio` is base64."""
    if not isinstance(item, dict) or len(item) > 100:
        raise InputError("field_invalid", f"Send a JSON object with the fields {', '.join(schema.model_fields)}.")
    values = {name: value for name, value in item.items() if value is not None}
    if (audio := values.get("audio")) and isinstance(audio, str):
        values["audio"] = UploadFile(io.BytesIO(_decode_base64(audio)))
    return validate_fields(values, schema)


async def read_transcript_field(transcript: str | UploadFile) -> bytes:
    if isinstance(transcript, str):
        return transcript.encode()
    check_size(transcript.size or 0, MAX_TRANSCRIPT_BYTES)
    return await asyncio.to_thread(transcript.file.read)


def _get_content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _check_query(request: Request) -> None:
    check_no_fields(list(request.query_params)[:100], "the query", "Send it in the body.")


async def _read_json(request: Request) -> Any:
    body = (await request.body()).removeprefix(codecs.BOM_UTF8)
    if sum(map(body.count, b",[{")) > MAX_JSON_DELIMITERS:
        raise TooLargeError("form_too_large", "The JSON has too many values. Send audio as one base64 string.")
    try:
        return await asyncio.to_thread(from_json, body, allow_inf_nan=False)
    except ValueError as error:
        raise MalformedError("request_malformed", f"The body is not JSON in UTF-8: {error}.") from error


def _decode_base64(text: str) -> bytes:
    """Also as a data URL, with line breaks, in the URL-safe alphabet, or without padding."""
    encoded = text.partition(",")[2] if text.startswith("data:") else text
    symbols = encoded.encode().translate(_URL_SAFE_TO_STANDARD, b" \r\n").rstrip(b"=")
    try:
        return base64.b64decode(symbols + b"=" * (-len(symbols) % 4), validate=True)
    except ValueError as error:
        detail = "The field audio is not base64. Send the file's encoded content, not its name or its URL."
        raise InputError("field_invalid", detail) from error


async def _parse_form(request: Request, max_fields: int) -> FormData:
    content_type = _get_content_type(request)
    try:
        if content_type == "application/x-www-form-urlencoded":
            return await FormParser(request.headers, request.stream(), max_fields=max_fields).parse()
        if content_type != "multipart/form-data":
            raise InputError("form_missing", f"The request holds no form. {_FORM_HINT}")
        parser = _Parser(request.headers, request.stream(), max_files=max_fields, max_fields=max_fields)
        data = await parser.parse()
    except MultiPartException as error:
        if error.message.startswith("Too many") or "exceeded" in error.message:
            raise TooLargeError("form_too_large", f"{error.message} Send only the documented fields.") from error
        raise MalformedError("request_malformed", f"{error.message} {_FORM_HINT}") from error
    if not parser.is_complete:
        await data.close()
        raise MalformedError("request_malformed", f"The form ends before its closing boundary. {_FORM_HINT}")
    return data
