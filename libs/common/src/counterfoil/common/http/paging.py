"""Lists are read by key, a page at a time. A cursor holds the last key given, and the filter."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Self, TypeVar

from msgspec import json
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from counterfoil.common.errors import Problem
from counterfoil.common.fields import Moment
from counterfoil.common.ids import Id

Item = TypeVar("Item")
Key = TypeVar("Key")

Version = Annotated[int, Field(ge=0, lt=2**38)]

VERSION: TypeAdapter[int] = TypeAdapter(Version)
TIME_AND_ID = TypeAdapter(tuple[Moment, Id])
_CURSOR = TypeAdapter(tuple[dict[str, Any], Any])
# These say how much work a page is, and may change from one page to the next.
_NOT_FILTER = {"limit", "cursor", "scan"}


@dataclass
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


class QueryModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PageQuery(QueryModel):
    """A subclass's fields are its filter."""

    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str, Field(max_length=32_768)] | None = None
    _key: Any = None

    @model_validator(mode="after")
    def _resume(self) -> Self:
        """Take on the cursor's filter. The caller may repeat it, and may not change it."""
        if self.cursor is None:
            return self
        try:
            filter, self._key = _CURSOR.validate_json(urlsafe_b64decode(self.cursor + "=="))
            first = self.model_validate(filter | {"cursor": None})
        except ValueError:
            raise _not_ours() from None
        if any(filter.get(name) != value for name, value in self._filter().items()):
            raise Problem("invalid_cursor", "the cursor was given for another filter")
        for name in type(self).model_fields.keys() - _NOT_FILTER:
            setattr(self, name, getattr(first, name))
        return self

    @property
    def fetch(self) -> int:
        """One more than the limit, to learn whether another page follows."""
        return self.limit + 1

    def after(self, key: TypeAdapter[Key]) -> Key | None:
        if self.cursor is None:
            return None
        try:
            return key.validate_json(json.encode(self._key))
        except ValueError:
            raise _not_ours() from None

    def cursor_at(self, key: object) -> str:
        return urlsafe_b64encode(json.encode([self._filter(), key])).decode().rstrip("=")

    def page(self, items: list[Item], key: Callable[[Item], object]) -> Page[Item]:
        if len(items) <= self.limit:
            return Page(items, None)
        return Page(items[: self.limit], self.cursor_at(key(items[self.limit - 1])))

    def _filter(self) -> dict[str, Any]:
        return self.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, exclude=_NOT_FILTER
        )


def _not_ours() -> Problem:
    return Problem("invalid_cursor", "the cursor is not one that this list gave")
