"""What a page or an action is given, and what it gives back."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.requests import Request

from counterfoil.client import AsyncClient, errors
from counterfoil.readmodel.console.signin.model import Person

Result = TypeVar("Result")

PAGE_SIZE = 50


class Fields:
    """What was typed into a form or an address. A blank field is the same as none."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = {name: text.strip() for name, text in values.items() if text.strip()}

    def get(self, name: str) -> str | None:
        return self._values.get(name)

    def __getitem__(self, name: str) -> str:
        if name not in self._values:
            raise errors.InvalidRequest(f"fill in the {name.replace('_', ' ')}")
        return self._values[name]

    def day(self, name: str) -> date | None:
        try:
            return date.fromisoformat(text) if (text := self.get(name)) else None
        except ValueError:
            raise errors.InvalidRequest(f"{name} must be a date such as 2028-01-31") from None

    def number(self, name: str) -> int | None:
        try:
            return int(text) if (text := self.get(name)) else None
        except ValueError:
            label = name.replace("_", " ")
            raise errors.InvalidRequest(f"{label} must be a whole number") from None

    def link(self, **changes: object) -> str:
        """A query with these fields changed. It starts from the first page unless told."""
        values = self._values | {"cursor": None} | changes
        return "?" + urlencode({name: v for name, v in values.items() if v is not None})


@dataclass
class Visit:
    """`bank` calls the services with this person's rights. `fields` is the query or the form."""

    request: Request
    person: Person
    bank: AsyncClient
    fields: Fields


@dataclass
class View:
    template: str
    values: Mapping[str, object] = field(default_factory=dict)
    status: int = 200


@dataclass
class Done:
    """The browser goes to `go`, or reads its page again, and shows `said` there."""

    said: str
    go: str | None = None


@dataclass
class Question:
    """A dialog to answer before anything is done. It suits what must stay out of an address."""

    template: str
    values: Mapping[str, object]


async def attempt(call: Awaitable[Result]) -> Result | errors.CounterfoilError:
    """For a part that the page can do without. A template asks `value is failed`."""
    try:
        return await call
    except errors.Unauthorized:
        raise
    except errors.CounterfoilError as error:
        return error


async def together(**calls: Awaitable[Any]) -> dict[str, Any]:
    """Attempt them all at once."""
    return dict(zip(calls, await asyncio.gather(*map(attempt, calls.values())), strict=True))


def require(parts: Mapping[str, object], *names: str) -> None:
    """Of what was attempted together, the page cannot do without these."""
    for name in names:
        if isinstance(part := parts[name], errors.CounterfoilError):
            raise part
