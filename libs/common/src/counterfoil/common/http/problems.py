"""Every failure as an RFC 9457 problem with a stable code."""

import logging
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

from fastapi.exceptions import RequestValidationError
from msgspec import json
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from counterfoil.common.database import is_passing
from counterfoil.common.errors import Problem, describe, invalid
from counterfoil.common.telemetry import metrics

log = logging.getLogger(__name__)

Thing = TypeVar("Thing")

MEDIA_TYPE = "application/problem+json"

# Every other code is an invalid request or a refusal: 422.
_STATUS = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "unknown_journal": 404,
    "unknown_hold": 404,
    "method_not_allowed": 405,
    "id_conflict": 409,
    "version_conflict": 409,
    "already_decided": 409,
    "too_large": 413,
    "internal_error": 500,
    "headroom_unknown": 503,
    "not_settled": 503,
    "overloaded": 503,
    "unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


@dataclass(slots=True)
class ProblemDetails:
    """RFC 9457. Programs read `code`, which is stable; `detail` is for people."""

    type: str
    title: str
    status: int
    code: str
    detail: str


def found(thing: Thing | None, what: str) -> Thing:
    if thing is None:
        raise Problem("not_found", f"there is no {what}")
    return thing


def problem_response(error: Exception, service: str, traceparent: str) -> Response:
    problem = _as_problem(error, traceparent)
    metrics.REFUSALS.labels(service, "request", problem.code).inc()
    status = _STATUS.get(problem.code, 422)
    # A detail may quote what was sent, which need not be valid Unicode.
    detail = problem.detail.encode(errors="backslashreplace").decode()
    body = ProblemDetails("about:blank", HTTPStatus(status).phrase, status, problem.code, detail)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(status)
    return Response(json.encode(body), status, headers, MEDIA_TYPE)


def _as_problem(error: Exception, traceparent: str) -> Problem:
    match error:
        case Problem():
            return error
        case ValidationError():
            return invalid(error)
        case RequestValidationError():
            return Problem("invalid_request", describe(list(error.errors())))
        case HTTPException(status_code=404):
            return Problem("not_found", "there is no such path")
        case HTTPException(status_code=405):
            return Problem("method_not_allowed", "this path does not take that method")
        case HTTPException():
            return Problem("invalid_request", error.detail)
    if is_passing(error):
        log.warning("the database failed", extra={"cause": repr(error), "traceparent": traceparent})
        return Problem(
            "unavailable",
            "the database did not answer, so the outcome is unknown; send the same request again",
        )
    log.error("a request failed", exc_info=error, extra={"traceparent": traceparent})
    return Problem("internal_error", f"this is a fault in Counterfoil, logged under {traceparent}")
