"""Turns the documents into what the pages show."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from counterfoil.readmodel.console.reference import schemas
from counterfoil.readmodel.console.reference.schemas import Field, Schema
from counterfoil.readmodel.console.templates import words

_JSON = "application/json"
_ENTRIES = [
    {"account": "asset.float.bank.EUR", "direction": "debit", "amount": "12.30"},
    {"account": "liability.customer.10000001.EUR", "direction": "credit", "amount": "12.30"},
]
# What a schema cannot say: that entries balance, or that one of several fields is needed.
_BODIES: dict[tuple[str, str], dict[str, Any]] = {
    ("POST", "/v1/journals"): {"entries": _ENTRIES},
    ("POST", "/v1/proposals"): {"entries": _ENTRIES},
    **{
        ("POST", path): {
            "source": "liability.customer.10000001.EUR",
            "destination": "liability.customer.10000002.EUR",
            "amount": "12.30",
        }
        for path in ("/v1/payments", "/v1/quotes")
    },
}


@dataclass
class Route:
    name: str
    title: str
    method: str
    path: str
    description: str
    scopes: list[str]
    parameters: list[Field]
    body: list[Field]
    statuses: list[str]
    answer: Field | None
    example: str


def prose(text: str) -> Markup:
    """Escaped, with `this` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def routes_in(document: Schema) -> dict[str, list[Route]]:
    """By the first word of their paths."""
    groups: dict[str, list[Route]] = {}
    for path, methods in document["paths"].items():
        group = words(path.split("/")[2]) if path.startswith("/v1/") else "Health and metrics"
        for method, operation in methods.items():
            route = _route(method.upper(), path, operation, document["components"]["schemas"])
            groups.setdefault(group, []).append(route)
    return dict(sorted(groups.items()))


def models_in(document: Schema) -> list[tuple[str, str, list[Field]]]:
    named = sorted(document["components"]["schemas"].items())
    return [(name, it.get("description", ""), schemas.fields_of(it)) for name, it in named]


def _route(method: str, path: str, operation: Schema, models: Schema) -> Route:
    takes = operation.get("requestBody", {}).get("content", {})
    model = models.get(schemas.model_of(takes.get(_JSON, {}).get("schema", {})), {})
    answers = {code: it for code, it in operation["responses"].items() if code != "default"}
    answer = next(iter(answers.values())).get("content", {}).get(_JSON, {}).get("schema")
    return Route(
        name=operation["operationId"],
        title=words(operation["operationId"]),
        method=method,
        path=path,
        description=operation.get("description", ""),
        scopes=[scope for way in operation.get("security", ()) for scope in way["bearer"]],
        parameters=[
            schemas.field(
                it["name"], it["schema"], it.get("required", False), it.get("description", "")
            )
            for it in operation.get("parameters", ())
            if it["in"] == "query"
        ],
        body=schemas.fields_of(model),
        statuses=sorted(answers),
        answer=schemas.field("", answer, True) if answer else None,
        example=_curl(method, path, operation, models),
    )


def _curl(method: str, path: str, operation: Schema, models: Schema) -> str:
    given: dict[str, dict[str, Any]] = {"path": {}, "query": {}}
    for it in operation.get("parameters", ()):
        if it.get("required"):
            given[it["in"]][it["name"]] = schemas.example(it["schema"], models, it["name"])
    address = f"{path.format(**given['path'])}?{urlencode(given['query'])}".rstrip("?")
    lines = [f'curl {"" if method == "GET" else f"-X {method} "}"$URL{address}"']
    if operation.get("security"):
        lines.append('-H "Authorization: Bearer $TOKEN"')
    takes = operation.get("requestBody", {}).get("content", {})
    if _JSON in takes:
        body = schemas.example(takes[_JSON]["schema"], models) | _BODIES.get((method, path), {})
        lines.append("--json '" + json.dumps(body, indent=2).replace("\n", "\n  ") + "'")
    elif takes:
        lines.append("--data-binary @FILE")
    return " \\\n  ".join(lines)
