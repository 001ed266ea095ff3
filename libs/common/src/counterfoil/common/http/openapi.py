"""The parts of OpenAPI that FastAPI cannot see: tokens, problems and the bodies of thin routes."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter
from starlette.responses import Response

from counterfoil.common.http.calls import MAX_WAIT
from counterfoil.common.http.problems import MEDIA_TYPE, ProblemDetails

_REFERENCE = "#/components/schemas/{model}"
_PROBLEM = {
    "description": "A problem",
    "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="ProblemDetails")}}},
}
_DRY_RUN = {
    "name": "dry_run",
    "in": "query",
    "description": "Say what would happen, and record nothing.",
    "schema": {"type": "boolean"},
}
_WRITE_HEADERS = {
    "Idempotency-Key": "Stands in for `id`, which is derived from it, the caller and the route.",
    "Prefer": f"`wait=SECONDS`, up to {MAX_WAIT}, holds a pending answer until the outcome.",
}


@dataclass
class Write:
    path: str
    method: str
    handler: Callable[..., Any]
    scope: str | None
    body: type | None
    in_path: type[BaseModel] | None
    dry_run: bool


class Description:
    """Routes are described when the document is first asked for: it is half a service's start-up.

    Each is then added to FastAPI a second time, behind the route that serves it.
    """

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._models: list[type] = [ProblemDetails]
        self._undescribed: list[Callable[[], None]] = []
        self._generate = app.openapi
        app.openapi = self._document  # type: ignore[method-assign]

    def add_read(
        self, path: str, handler: Callable[..., Any], scope: str, route: dict[str, Any]
    ) -> None:
        self._undescribed.append(
            partial(self._app.add_api_route, path, handler, openapi_extra=_common(scope), **route)
        )

    def add_write(self, write: Write, answers: type, statuses: list[int]) -> None:
        self._undescribed.append(
            lambda: self._app.add_api_route(
                write.path,
                _never_reached,
                methods=[write.method],
                name=write.handler.__name__,
                description=write.handler.__doc__,
                status_code=statuses[0],
                responses={status: {"model": answers} for status in statuses},
                openapi_extra=self._of_write(write),
            )
        )

    def _of_write(self, write: Write) -> dict[str, Any]:
        operation, body = _common(write.scope), write.body
        in_path = write.in_path.model_json_schema()["properties"] if write.in_path else {}
        operation["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": schema}
            for name, schema in in_path.items()
        ]
        if write.dry_run:
            operation["parameters"].append(_DRY_RUN)
        if body in (bytes, AsyncIterator[bytes]):
            binary = {"schema": {"type": "string", "format": "binary"}}
            operation["requestBody"] = {"content": {"application/octet-stream": binary}}
        elif body:
            self._models.append(body)
            schema = {"$ref": _REFERENCE.format(model=body.__name__)}
            operation["requestBody"] = {"content": {"application/json": {"schema": schema}}}
            operation["parameters"] += [
                {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
                for name, text in _WRITE_HEADERS.items()
            ]
        return operation

    def _document(self) -> dict[str, Any]:
        while self._undescribed:
            self._undescribed.pop(0)()
        document = self._generate()
        components = document.setdefault("components", {})
        if "securitySchemes" in components:  # FastAPI keeps the document, so this is done already
            return document
        _, schemas = TypeAdapter.json_schemas(
            [(model, "validation", TypeAdapter(model)) for model in self._models],
            ref_template=_REFERENCE,
        )
        components["schemas"] = components.get("schemas", {}) | schemas["$defs"]
        components["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
        }
        # FastAPI describes an error body of its own, which these services never send.
        for name in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(name, None)
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
        return document


def _common(scope: str | None) -> dict[str, Any]:
    security = [{"bearer": [each]} for each in scope.split(" or ")] if scope else []
    return {"security": security, "responses": {"default": _PROBLEM}}


async def _never_reached() -> Response:
    raise AssertionError("the route that serves this path comes first")
