"""JSON Schema as a reader wants it: a field's type in words, its limits, and an example."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Schema = Mapping[str, Any]

_LIMITS = {
    "minimum": "at least {:,.0f}",
    "maximum": "at most {:,.0f}",
    "exclusiveMaximum": "under {:,.0f}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
    "maxProperties": "up to {:,} keys",
}
_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
_ACCOUNT, _OTHER = "liability.customer.10000001.EUR", "liability.customer.10000002.EUR"
_BY_FORMAT = {"date": "2030-01-31", "date-time": "2030-01-31T09:30:00Z", "uuid": _ID}
_BY_NAME = {
    "name": "Acme Ltd",
    "reason": "Agreed with finance",
    "url": "https://example.com/hooks",
    "credit": _OTHER,
    "destination": _OTHER,
    "destination_currency": "GBP",
    "rate": "0.85",
    "annual_rate": "0.015",
}
# The first of these that fits a field's pattern is its example.
_BY_PATTERN = (_ID, _ACCOUNT, "12.30", "EUR", "saver", "GB33BUKB20201555555555")


@dataclass
class Field:
    """`type` is words, each perhaps with the name of the model that it links to."""

    name: str
    type: list[tuple[str, str | None]]
    required: bool
    description: str
    limits: str


def model_of(schema: Schema) -> str:
    return str(schema.get("$ref", "").rpartition("/")[2])


def fields_of(schema: Schema) -> list[Field]:
    required = schema.get("required", ())
    return [field(name, it, name in required) for name, it in schema.get("properties", {}).items()]


def field(name: str, schema: Schema, required: bool, description: str = "") -> Field:
    plain = {**schema.get("anyOf", [{}])[0], **schema}
    limits = [text.format(plain[key]) for key, text in _LIMITS.items() if key in plain]
    if plain.get("default") not in (None, {}, []):
        limits.append(f"{json.dumps(plain['default'])} by default")
    said = description or plain.get("description", "")
    return Field(name, type_of(schema), required, said, ", ".join(limits))


def type_of(schema: Schema) -> list[tuple[str, str | None]]:
    if model := model_of(schema):
        return [(model.strip("_").replace("_", " of "), model)]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [word for choice in choices for word in (("or", None), *type_of(choice))][1:]
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return [(", ".join(map(json.dumps, values)), None)]
    for key, words in (("items", "list of"), ("additionalProperties", "map of")):
        if isinstance(schema.get(key), dict):
            return [(words, None), *type_of(schema[key])]
    meanings = {_ID: "UUID", _ACCOUNT: "account code", "12.30": "decimal string", "EUR": "currency"}
    fitting = _fitting(schema)
    known = meanings.get(fitting[0]) if len(fitting) == 1 else None
    return [(known or schema.get("format") or schema.get("type", "anything"), None)]


def example(schema: Schema, models: Mapping[str, Schema], name: str = "") -> Any:
    """With the required fields, and an `id` where one may be given."""
    if model := model_of(schema):
        return example(models[model], models, name)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return example(choices[0], models, name)
    if values := schema.get("examples") or schema.get("enum"):
        return values[0]
    match schema.get("type"):
        case "object":
            wanted, known = {"id", *schema.get("required", ())}, schema.get("properties", {})
            return {key: example(it, models, key) for key, it in known.items() if key in wanted}
        case "array":
            return [example(schema["items"], models, name)] * max(schema.get("minItems", 1), 1)
        case "integer" | "number":
            return int(max(schema.get("minimum", 1), 1))
        case "boolean":
            return False
    named = _BY_FORMAT.get(schema.get("format", "")) or _BY_NAME.get(name)
    return schema.get("const") or named or next(iter(_fitting(schema)), "text")


def _fitting(schema: Schema) -> list[str]:
    pattern = schema.get("pattern")
    return [text for text in _BY_PATTERN if pattern and re.search(pattern, text)]
