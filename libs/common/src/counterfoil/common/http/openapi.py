"""The parts of OpenAPI that FastAPI cannot see: tokens, problems and the bodies of thin routes."""

from collections.abc import AsyncIterator
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter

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


class Description:
    def __init__(self, app: FastAPI) -> None:
        self._models: list[type] = [ProblemDetails]
        self._generate = app.openapi
        app.openapi = self._document  # type: ignore[method-assign]

    def of_read(self, scope: str | None) -> dict[str, Any]:
        security = [{"bearer": [scope]}] if scope else []
        return {"security": security, "responses": {"default": _PROBLEM}}

    def of_write(
        self, scope: str | None, body: type | None, path: type[BaseModel], dry_run: bool
    ) -> dict[str, Any]:
        operation = self.of_read(scope)
        operation["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": schema}
            for name, schema in path.model_json_schema()["properties"].items()
        ]
        if dry_run:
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
