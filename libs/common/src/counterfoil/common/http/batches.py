"""Batches, in which a bad item is refused alone and its neighbours go on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

from pydantic import BaseModel, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_json

from counterfoil.common.errors import Problem, invalid

MAX_ITEMS = 10_000

Model = TypeVar("Model", bound=BaseModel)
Checked = TypeVar("Checked")
Result = TypeVar("Result")

# An item that does not fit the model is kept as it came, so that the body as a whole still parses.
Items: TypeAlias = Annotated[
    list[Annotated[Model | SkipJsonSchema[Any], Field(union_mode="left_to_right")]],
    Field(max_length=MAX_ITEMS),
]


@dataclass
class Results(Generic[Result]):
    """One result for each item, in order."""

    results: list[Result]


def check_each(
    items: Sequence[Any], model: type[Model], check: Callable[[Model, int], Checked]
) -> list[Checked | Problem]:
    """Apply `check`, which also gets the item's position, or say why the item is bad."""
    checked: list[Checked | Problem] = []
    for position, item in enumerate(items):
        try:
            valid = item if isinstance(item, model) else model.model_validate_json(to_json(item))
            checked.append(check(valid, position))
        except ValidationError as error:
            checked.append(Problem("invalid_request", invalid(error).detail))
        except Problem as problem:
            checked.append(problem)
    return checked


def label_of(item: Any, field: str) -> str | None:
    """What a bad item called itself, to be echoed in its result."""
    label = item.get(field) if isinstance(item, dict) else getattr(item, field, None)
    return label[:200] if isinstance(label, str) else None
