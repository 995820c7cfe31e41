"""Checks the API key before any of a request's body is read."""

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from avowal.errors import UnauthorizedError

# Probes, and files that are the same in every installation. All else needs the key.
PUBLIC_PATHS = ("/", "/healthz", "/readyz", "/docs", "/openapi.json")
PUBLIC_PREFIXES = ("/web/", "/samples/", "/swagger/")


class ApiKeyMiddleware:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._digest = hashlib.sha256(key.encode()).digest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_public(scope) and not self._has_key(Headers(scope=scope)):
            raise UnauthorizedError(
                "unauthorised", "The API key is missing or wrong. Send the header Authorization: Bearer KEY."
            )
        await self._app(scope, receive, send)

    def _has_key(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        # Digests, so that the time taken does not give away the key's length either.
        return hmac.compare_digest(hashlib.sha256(given.encode("latin-1")).digest(), self._digest)


def _is_public(scope: Scope) -> bool:
    return scope["method"] != "POST" and (scope["path"] in PUBLIC_PATHS or scope["path"].startswith(PUBLIC_PREFIXES))
