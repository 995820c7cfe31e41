"""The outermost layer: gives each request its id, timing, count and log line, and each failure its response."""

import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from avowal.api.problems import build_error_response
from avowal.errors import AvowalError
from avowal.scheduling.metrics import Metrics, request_timings

# Any other path is counted and logged as "other": it is the caller's text, and would make the labels unbounded.
INFERENCE_PATHS = ("/belief", "/belief/batch", "/sincerity", "/sincerity/batch", "/analyze", "/analyze/json")
OPERATIONAL_PATHS = ("/", "/healthz", "/readyz", "/metrics", "/models")
HTTP_CLIENT_CLOSED_REQUEST = 499
_SAFE_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)

log = logging.getLogger(__name__)


class ObservabilityMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        client_id = Headers(scope=scope).get("x-request-id", "")
        request_id = client_id if _SAFE_ID.fullmatch(client_id) else uuid.uuid4().hex
        start_time, status = time.perf_counter(), 0
        stages: dict[str, float] = {}
        request_timings.set(stages)

        def get_timings_ms() -> dict[str, float]:
            seconds = stages | {"total": time.perf_counter() - start_time}
            return {name: round(1000 * value, 1) for name, value in seconds.items()}

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["Server-Timing"] = ", ".join(f"{name};dur={ms}" for name, ms in get_timings_ms().items())
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = HTTP_CLIENT_CLOSED_REQUEST
        except Exception as error:
            if not isinstance(error, AvowalError):
                log.exception("request failed", extra={"fields": {"request_id": request_id}})
            response = build_error_response(error)
            # A stream that has started can only be truncated, which its missing last line shows.
            if not status:
                await response(scope, receive, send_with_headers)
            status = response.status_code
        path = scope["path"] if scope["path"] in INFERENCE_PATHS + OPERATIONAL_PATHS else "other"
        self._metrics.requests.labels(path, status).inc()
        self._metrics.request_seconds.labels(path).observe(time.perf_counter() - start_time)
        if path in INFERENCE_PATHS or status >= 500:
            fields = {"request_id": request_id, "path": path, "status": status, "ms": get_timings_ms()}
            log.info("request", extra={"fields": fields})
