"""Admits a request before its upload is read, and drops it when it stalls, expires or is abandoned."""

import asyncio
import math
import uuid

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from avowal.api.coordinator import Coordinator, RequestKey
from avowal.errors import DeadlineError, InputError, OverloadedError, SlowUploadError
from avowal.settings import ServerSettings

# The average that an upload must keep up, after its first `upload_timeout` seconds.
MIN_UPLOAD_BYTES_PER_SECOND = 8_000
# The scope's key for the function with which a batch counts as several clips.
RESERVE_ITEMS = "avowal.reserve_items"


class AdmissionMiddleware:
    def __init__(self, app: ASGIApp, settings: ServerSettings, coordinator: Coordinator) -> None:
        self._app, self._settings, self._coordinator = app, settings, coordinator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        headers, is_recording = Headers(scope=scope), scope["path"].startswith("/analyze")
        timeout = min(_parse_timeout_header(headers), math.inf if is_recording else self._settings.request_timeout)
        key = RequestKey("recordings" if is_recording else "clips", uuid.uuid4().hex)
        context = _RequestContext(receive, send, self._coordinator, key, self._settings, timeout)
        await context.run(self._app, scope, int(headers.get("content-length", 0)))


class _RequestContext:
    """One request. A single timeout ends it, with whichever error was set last."""

    def __init__(
        self,
        receive: Receive,
        send: Send,
        coordinator: Coordinator,
        key: RequestKey,
        settings: ServerSettings,
        timeout_seconds: float,
    ) -> None:
        self._receive, self._send = receive, send
        self._coordinator, self._key = coordinator, key
        self._settings, self._timeout_seconds = settings, timeout_seconds
        self._loop = asyncio.get_running_loop()
        self._start_time = self._loop.time()
        self._timeout = asyncio.timeout(None)
        self._error: Exception = SlowUploadError("upload_timeout", "The upload stalled or was too slow. Send it again.")
        self._reserved_bytes = self._received_bytes = 0
        self._has_ended = False
        self._disconnect_future: asyncio.Future[Message] | None = None

    async def run(self, app: ASGIApp, scope: Scope, content_length: int) -> None:
        try:
            async with self._timeout:
                await self._reserve(content_length)
                scope[RESERVE_ITEMS] = lambda item_count: self._reserve(self._reserved_bytes, item_count)
                await app(scope, self._receive_within_limits, self._send_within_limits)
        except TimeoutError:
            raise self._error from None
        finally:
            self._has_ended = True
            self._coordinator.release(self._key)
            if self._disconnect_future:
                self._disconnect_future.cancel()

    async def _reserve(self, byte_count: int, item_count: int = 1) -> None:
        self._reserved_bytes = byte_count
        await self._coordinator.reserve(self._key, byte_count, self._evict, item_count)

    def _evict(self) -> None:
        self._abort(OverloadedError("overloaded", "The service is full and this upload was slow. Retry."))

    async def _receive_within_limits(self) -> Message:
        if self._disconnect_future:
            return await asyncio.shield(self._disconnect_future)
        earned_time = self._start_time + self._received_bytes / MIN_UPLOAD_BYTES_PER_SECOND
        self._set_deadline(min(self._loop.time(), earned_time) + self._settings.upload_timeout)
        message = await self._receive()
        self._received_bytes += len(message.get("body", b""))
        if self._received_bytes > self._reserved_bytes:
            await self._reserve(self._received_bytes)
        is_complete = message["type"] == "http.request" and not message.get("more_body")
        self._coordinator.report_progress(self._key, self._received_bytes, not is_complete)
        if is_complete:
            detail = f"No result came within {self._timeout_seconds:g} s. Retry when the service is less busy."
            self._set_deadline(self._loop.time() + self._timeout_seconds, DeadlineError("deadline_exceeded", detail))
            # The only message that can still arrive is a disconnect.
            self._disconnect_future = asyncio.ensure_future(self._receive())
            self._disconnect_future.add_done_callback(lambda _: self._abort(ClientDisconnect()))
        return message

    async def _send_within_limits(self, message: Message) -> None:
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._set_deadline(math.inf)
            self._has_ended = True
        try:
            async with asyncio.timeout(self._settings.request_timeout):
                await self._send(message)
        except TimeoutError:
            # A client that reads nothing for that long is treated as disconnected.
            raise ClientDisconnect from None

    def _abort(self, error: Exception) -> None:
        self._set_deadline(self._loop.time(), error)
        self._has_ended = True

    def _set_deadline(self, deadline: float, error: Exception | None = None) -> None:
        if not (self._has_ended or self._timeout.expired()):
            self._error = error or self._error
            self._timeout.reschedule(deadline if deadline < math.inf else None)


def _parse_timeout_header(headers: Headers) -> float:
    try:
        if (seconds := float(headers.get("x-request-timeout", "inf"))) > 0:
            return seconds
    except ValueError:
        pass
    raise InputError("header_invalid", "X-Request-Timeout must be a number of seconds above 0.")
