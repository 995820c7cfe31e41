"""Calls a running service, with the same methods and results as the in-process API."""

import json
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, aclosing, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Self

import anyio
import httpx

from avowal.audio.sources import (
    Audio,
    File,
    get_file_name,
    open_binary,
    read_clip_transcript_bytes,
    read_speakers,
    read_transcript_bytes,
)
from avowal.errors import HTTP_STATUS_BY_ERROR, AvowalError
from avowal.results import BeliefResult, FusionRule, Segmentation, SincerityResult, Utterance

DEFAULT_URL = "http://127.0.0.1:8000"
MAX_BACKOFF_SECONDS = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Form:
    path: str
    files: Mapping[str, Audio | None]
    fields: Mapping[str, object]
    sample_rate: int | None

    @contextmanager
    def open(self, http: httpx.Client | httpx.AsyncClient) -> Iterator[Callable[[], httpx.Request]]:
        """Yields a function that builds the request, once for each attempt."""
        data = {name: str(value) for name, value in self.fields.items() if value is not None}
        with ExitStack() as stack:
            parts = {
                name: (get_file_name(file) or name, stack.enter_context(open_binary(file, self.sample_rate)))
                for name, file in self.files.items()
                if file is not None
            }
            try:
                yield lambda: http.build_request("POST", self.path, data=data, files=parts)
            except httpx.TransportError as error:
                detail = f"The connection to {http.base_url} failed: {error or type(error).__name__}"
                raise AvowalError("connection_failed", detail) from error


class Client:
    def __init__(
        self, url: str = DEFAULT_URL, api_key: str | None = None, *, retries: int = 5, timeout: float = 300
    ) -> None:
        """A request that meets overload is sent again, up to `retries` times, with exponential backoff."""
        self._http = httpx.Client(base_url=url, headers=_build_headers(api_key), timeout=timeout)
        self._retries = retries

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
        form = _build_belief_form(audio, transcript, sample_rate, proposition=proposition, channel=channel, model=model)
        with self._post(form) as response:
            return BeliefResult.model_validate_json(response.read())

    def sincerity(
        self,
        audio: Audio,
        *,
        fusion: FusionRule = "confidence",
        channel: int | None = None,
        sample_rate: int | None = None,
        model: str | None = None,
    ) -> SincerityResult:
        fields = {"fusion": fusion, "channel": channel, "model": model}
        with self._post(_Form("sincerity", {"audio": audio}, fields, sample_rate)) as response:
            return SincerityResult.model_validate_json(response.read())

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
        fields = {"proposition": proposition, "segmentation": segmentation, "channel": channel, "model": model}
        with self._post(_build_analyze_form(audio, transcript, speakers, sample_rate, fields)) as response:
            for line in response.iter_lines():
                if not (utterance := _parse_line(line)):
                    return
                yield utterance
        raise _make_stream_cut_error()

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _post(self, form: _Form) -> Iterator[httpx.Response]:
        with form.open(self._http) as build_request:
            for attempt in count():
                with closing(self._http.send(build_request(), stream=True)) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                time.sleep(_compute_backoff(response, attempt, self._retries))


class AsyncClient:
    """As `Client`, for asyncio."""

    def __init__(
        self, url: str = DEFAULT_URL, api_key: str | None = None, *, retries: int = 5, timeout: float = 300
    ) -> None:
        self._http = httpx.AsyncClient(base_url=url, headers=_build_headers(api_key), timeout=timeout)
        self._retries = retries

    async def belief(
        self,
        audio: Audio | None = None,
        transcript: File | None = None,
        *,
        proposition: str | None = None,
        channel: int | None = None,
        sample_rate: int | None = None,
        model: str | None = None,
    ) -> BeliefResult:
        form = _build_belief_form(audio, transcript, sample_rate, proposition=proposition, channel=channel, model=model)
        async with self._post(form) as response:
            return BeliefResult.model_validate_json(await response.aread())

    async def sincerity(
        self,
        audio: Audio,
        *,
        fusion: FusionRule = "confidence",
        channel: int | None = None,
        sample_rate: int | None = None,
        model: str | None = None,
    ) -> SincerityResult:
        fields = {"fusion": fusion, "channel": channel, "model": model}
        async with self._post(_Form("sincerity", {"audio": audio}, fields, sample_rate)) as response:
            return SincerityResult.model_validate_json(await response.aread())

    async def analyze(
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
    ) -> AsyncIterator[Utterance]:
        fields = {"proposition": proposition, "segmentation": segmentation, "channel": channel, "model": model}
        async with self._post(_build_analyze_form(audio, transcript, speakers, sample_rate, fields)) as response:
            async for line in response.aiter_lines():
                if not (utterance := _parse_line(line)):
                    return
                yield utterance
        raise _make_stream_cut_error()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def _post(self, form: _Form) -> AsyncIterator[httpx.Response]:
        with form.open(self._http) as build_request:
            for attempt in count():
                async with aclosing(await self._http.send(build_request(), stream=True)) as response:
                    if response.is_success:
                        yield response
                        return
                    await response.aread()
                await anyio.sleep(_compute_backoff(response, attempt, self._retries))


def _build_headers(api_key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}


def _build_belief_form(
    audio: Audio | None, transcript: File | None, sample_rate: int | None, **fields: object
) -> _Form:
    content = None if transcript is None else read_clip_transcript_bytes(transcript)
    return _Form("belief", {"audio": audio, "transcript": content}, fields, sample_rate)


def _build_analyze_form(
    audio: Audio | None,
    transcript: File | None,
    speakers: int | File | None,
    sample_rate: int | None,
    fields: Mapping[str, object],
) -> _Form:
    content = None if transcript is None else read_transcript_bytes(transcript)
    files = {"audio": audio, "transcript": content, "speakers": read_speakers(speakers)}
    return _Form("analyze", files, fields, sample_rate)


def _parse_line(line: str) -> Utterance | None:
    """None for the last line."""
    if not (fields := json.loads(line)).get("done"):
        return Utterance.model_validate(fields)
    for warning in fields.get("warnings", []):
        log.warning("%s", warning["detail"])
    return None


def _make_stream_cut_error() -> AvowalError:
    return AvowalError("stream_cut", "The results stopped before the recording's end. Send it again.")


def _compute_backoff(response: httpx.Response, attempt: int, retries: int) -> float:
    """Raises the response's error, unless the request is to be sent again."""
    if response.status_code != httpx.codes.TOO_MANY_REQUESTS or attempt == retries:
        raise _parse_error(response)
    retry_after = response.headers.get("Retry-After", "")
    seconds: float = int(retry_after) if retry_after.isdecimal() else 1
    # The jitter keeps refused callers from all retrying at once.
    return min(MAX_BACKOFF_SECONDS, seconds * random.uniform(1, 2**attempt + 0.5))


def _parse_error(response: httpx.Response) -> AvowalError:
    error_type = next(
        (error_type for error_type, status in HTTP_STATUS_BY_ERROR.items() if status == response.status_code),
        AvowalError,
    )
    if response.headers.get("Content-Type") != "application/problem+json":
        return error_type("http_error", f"{response.url} answered {response.status_code} {response.reason_phrase}.")
    problem = response.json()
    return error_type(problem["code"], problem["detail"])
