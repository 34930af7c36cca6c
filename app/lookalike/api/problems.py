"""Turn every error into an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import Scope

from lookalike_types.errors import InvalidRequest, LookalikeError
from lookalike_types.validation import explain

MEDIA_TYPE = "application/problem+json"
EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
MEANINGS = {
    400: "The body cannot be parsed.",
    401: "A key is needed.",
    403: "The key, host, origin or folder is not allowed.",
    404: "There is no such image, collection, job or file.",
    408: "The body stopped arriving.",
    409: "The collection is not in a state to do this.",
    413: "Past a limit.",
    422: "An option or the picture cannot be used.",
    503: "Overloaded, or the database is away. Try again after `Retry-After` seconds.",
    507: "The disk is full.",
}
REMEDIES = {
    400: "Check the body's encoding and its Content-Type.",
    404: "The routes are listed at /docs.",
    405: "The routes are listed at /docs.",
}
# Other errors may name a path on the server, which only a key that can read may learn.
ABOUT_THE_REQUEST = {"busy", "forbidden", "invalid_request", "limit_exceeded", "no_labels", "not_found"}
ABOUT_THE_REQUEST |= {"fetch_failed", "request_timeout", "unauthorized", "unreadable_image"}

log = logging.getLogger("lookalike")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()
    document = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(
        document.model_dump_json(), status, {**EXTRA_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE
    )


def error_response(error: LookalikeError, scope: Scope) -> Response:
    """The problem document for an error, with only the detail that the caller's key may see."""
    key = scope.get("user")
    detail = str(error) if key and key.role != "search" else public_detail(error.code, str(error))
    return problem(error.status, error.code, detail)


def public_detail(code: str, detail: str) -> str:
    """An error's message for a caller who may learn no path. One that is withheld is logged."""
    if code in ABOUT_THE_REQUEST:
        return detail
    log.warning("%s: %r", code, detail)
    return "The server cannot do this now. Its log has the cause."


def documented_responses() -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": meaning, "content": content} for status, meaning in MEANINGS.items()}


def install(app: FastAPI) -> None:
    @app.exception_handler(LookalikeError)
    async def refused(request: Request, error: LookalikeError) -> Response:
        return error_response(error, request.scope)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        detail = explain({**found, "loc": found["loc"][1:] or found["loc"]} for found in error.errors())
        if any(found["type"] == "json_invalid" for found in error.errors()):
            detail = f"The body is not valid JSON: {error.errors()[0]['ctx']['error']}."
        elif isinstance(error.body, bytes):
            detail = "The body must be JSON, sent with `Content-Type: application/json`."
        return error_response(InvalidRequest(detail), request.scope)

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, LookalikeError):  # raised while the body was being read
            return error_response(error.__cause__, request.scope)
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{error.detail.rstrip('.')}. {REMEDIES.get(error.status_code, '')}".strip()
        return problem(error.status_code, code, detail, error.headers)

    @app.exception_handler(Exception)
    async def broken(_: Request, __: Exception) -> Response:
        return problem(
            500, "internal_error", "Lookalike met a fault of its own. The server's log has the details."
        )
