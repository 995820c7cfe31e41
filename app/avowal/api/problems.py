"""Every failure is answered as application/problem+json."""

from http import HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from avowal.errors import HTTP_STATUS_BY_ERROR, AvowalError

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}
_FRAMEWORK_ERRORS = {
    404: ("not_found", "The endpoints are listed at /docs."),
    405: ("method_not_allowed", "The Allow header names the methods that this path takes."),
}


class Problem(BaseModel):
    title: str
    status: int
    code: str = Field(description="Stable: programs can rely on it.")
    detail: str = Field(description="The cause and the remedy.")


def build_error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def describe_error(error: Exception) -> Problem:
    status, code, detail = 500, "internal_error", "The service failed on this request. Its log has the cause."
    if isinstance(error, AvowalError):
        status = next((status for kind, status in HTTP_STATUS_BY_ERROR.items() if isinstance(error, kind)), 500)
        code, detail = error.code, error.detail
    elif isinstance(error, HTTPException):
        code, hint = _FRAMEWORK_ERRORS.get(status := error.status_code, ("request_refused", ""))
        detail = f"{error.detail.rstrip('.')}. {hint}"
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)


def build_error_response(error: Exception) -> JSONResponse:
    problem = describe_error(error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem.status)
    return JSONResponse(problem.model_dump(), problem.status, headers, MEDIA_TYPE)


async def handle_error(_: Request, error: Exception) -> JSONResponse:
    return build_error_response(error)
