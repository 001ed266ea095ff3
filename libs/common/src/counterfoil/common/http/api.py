"""A service's HTTP face: FastAPI, with tokens, problems, traces and metrics on every route.

Reads are ordinary FastAPI routes. Writes are thin: pydantic parses their bytes directly, and one
with a fixed path is called without passing through FastAPI at all, which would cost more than the
rest of the request. Both kinds are in OpenAPI.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import wraps
from importlib.metadata import version
from typing import Any, TypeVar, get_type_hints

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from opentelemetry.trace import SpanKind, StatusCode
from pydantic import create_model
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from counterfoil.common.auth import Caller, Verifier
from counterfoil.common.draining import drain
from counterfoil.common.errors import Problem
from counterfoil.common.http.calls import BodyStream, Call, answer, read_body
from counterfoil.common.http.openapi import Description, Write
from counterfoil.common.http.problems import problem_response
from counterfoil.common.telemetry import metrics, tracing

BODY_LIMIT = 1024 * 1024
BATCH_BODY_LIMIT = 16 * 1024 * 1024
# In place of a scope, for a write whose handler checks a signature itself.
OPEN = "open"

Reader = TypeVar("Reader", bound=Callable[..., Awaitable[Any]])
Writer = TypeVar("Writer", bound=Callable[..., Awaitable[Response]])
_Endpoint = Callable[[Scope, Receive], Awaitable[Response]]

_NOBODY = Caller("", frozenset(), 0)
_DRY_RUN = (b"dry_run=true", b"dry_run=false")
_METHODS = {"GET", "HEAD", "POST", "PATCH"}


class Api:
    def __init__(self, service: str, summary: str, verifier: Verifier) -> None:
        self.service = service
        self.app = FastAPI(
            title=f"Counterfoil {service}",
            summary=summary,
            version=version("counterfoil"),
            # FastAPI's own pages load scripts from another host.
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            telemetry={"tracing": False, "metrics": False, "logs": False},
            generate_unique_id_function=lambda route: route.name,
            exception_handlers=dict.fromkeys(
                (HTTPException, RequestValidationError, Exception), _pass_on
            ),
        )
        self._description = Description(self.app)
        self._verifier = verifier
        self._fixed: dict[tuple[str, str], _Endpoint] = {}

    def read(self, path: str, scope: str | None = None, **route: Any) -> Callable[[Reader], Reader]:
        """A GET route. Its query parameters, if any, are one model in an argument `query`."""
        needed = scope or f"{self.service}:read"

        def register(handler: Reader) -> Reader:
            takes_query = "query" in handler.__annotations__

            async def guard(request: Request) -> None:
                authorization = request.scope["header_map"].get(b"authorization", b"")
                await self._verifier.require(authorization, needed)
                if not takes_query:
                    _refuse_query(request.scope)

            @wraps(handler)
            async def endpoint(**arguments: Any) -> Response:
                # FastAPI would validate our own answer first, at several times the cost.
                result = await handler(**arguments)
                return result if isinstance(result, Response) else answer(result)

            self.app.add_api_route(
                path,
                endpoint,
                dependencies=[Depends(guard)],
                response_model=None,
                include_in_schema=False,
            )
            self._description.add_read(path, handler, needed, route)
            return handler

        return register

    def write(
        self,
        path: str,
        answers: type,
        statuses: Iterable[int] = (201, 200),
        *,
        scope: str | None = None,
        method: str = "POST",
        limit: int = BODY_LIMIT,
        dry_run: bool = False,
    ) -> Callable[[Writer], Writer]:
        """A route whose handler takes `call`, then any of `body` and the path's parameters.

        `body` is a model, `bytes` for a signed message, or `AsyncIterator[bytes]` for a file.
        """
        needed = scope or f"{self.service}:write"

        def register(handler: Writer) -> Writer:
            hints = get_type_hints(handler, include_extras=True)
            model = hints.get("body")
            streams = model == AsyncIterator[bytes]
            in_path: dict[str, Any] = {n: hint for n, hint in hints.items() if f"{{{n}}}" in path}
            parameters = create_model("Path", **in_path) if in_path else None

            async def endpoint(request: Scope, receive: Receive) -> Response:
                headers = request["header_map"]
                caller = _NOBODY
                if needed != OPEN:
                    token = headers.get(b"authorization", b"")
                    caller = await self._verifier.require(token, needed)
                if not (dry_run and request["query_string"] in _DRY_RUN):
                    _refuse_query(request)
                arguments = dict(parameters(**request["path_params"])) if parameters else {}
                if streams:
                    arguments["body"] = BodyStream(headers, receive, limit)
                elif model:
                    body = await read_body(headers, receive, limit)
                    raw = model is bytes
                    arguments["body"] = body if raw else model.model_validate_json(body or b"{}")
                call = Call(
                    caller.subject,
                    request["path"],
                    headers,
                    request["traceparent"],
                    request["query_string"] == b"dry_run=true",
                    caller.scopes,
                )
                return await handler(call, **arguments)

            async def routed(request: Request) -> Response:
                request.scope["route"] = routing
                return await endpoint(request.scope, request.receive)

            routing = Route(path, routed, methods=[method], include_in_schema=False)
            self.app.router.routes.append(routing)
            scoped = None if needed == OPEN else needed
            write = Write(path, method, handler, scoped, model, parameters, dry_run)
            self._description.add_write(write, answers, list(statuses))
            if not in_path:
                self._fixed[method, path] = endpoint
            return handler

        return register

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0
        headers = scope["header_map"] = dict(scope["headers"])
        parent = tracing.read_traceparent(headers.get(b"traceparent"))
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        traced = tracing.tracer and scope["path"].startswith("/v1/")
        span = tracing.start_span(method, parent, SpanKind.SERVER) if traced else None
        scope["traceparent"] = (
            tracing.traceparent_of(span) if span else parent or tracing.random_traceparent()
        )

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        endpoint = self._fixed.get((method, scope["path"]))
        try:
            if endpoint:
                await (await endpoint(scope, receive))(scope, receive, watch)
            else:
                await self.app(scope, receive, watch)
        except Exception as error:
            if status:  # too late for a problem; dropping the connection tells the caller
                raise
            await problem_response(error, self.service, scope["traceparent"])(scope, receive, watch)
        except asyncio.CancelledError:
            # uvicorn would answer 500, which callers do not send again.
            if drain.begun and not status:
                late = Problem("unavailable", "this replica stopped; send the same request again")
                await problem_response(late, self.service, "")(scope, receive, watch)
            raise
        finally:
            route = scope["path"] if endpoint else getattr(scope.get("route"), "path", "")
            labels = (self.service, method, route, str(status))
            metrics.HTTP_SECONDS.observe(time.perf_counter() - began, 1, *labels)
            if span:
                span.update_name(f"{method} {route}".rstrip())
                span.set_attribute("http.request.method", method)
                span.set_attributes({"http.route": route, "http.response.status_code": status})
                if status >= 500:
                    span.set_status(StatusCode.ERROR)
                span.end()


async def _pass_on(request: Request, error: Exception) -> Response:
    """Keeps FastAPI from answering, so that `Api` makes every problem in one place."""
    raise error


def _refuse_query(scope: Scope) -> None:
    if query := scope["query_string"]:
        shown = ascii(query[:100].decode("latin-1"))
        raise Problem("invalid_request", f"this route does not take the query {shown}")
