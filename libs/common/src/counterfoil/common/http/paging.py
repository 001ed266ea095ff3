"""Lists are read by key, a page at a time. A cursor is the key of the last item given."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from msgspec import json
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from counterfoil.common.errors import Problem
from counterfoil.common.fields import Moment
from counterfoil.common.ids import Id

Item = TypeVar("Item")
Key = TypeVar("Key")

TIME_AND_ID = TypeAdapter(tuple[Moment, Id])


@dataclass
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


class QueryModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PageQuery(QueryModel):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str, Field(max_length=4096)] | None = None

    @property
    def fetch(self) -> int:
        """One more than the limit, to learn whether another page follows."""
        return self.limit + 1

    def after(self, key: TypeAdapter[Key]) -> Key | None:
        if self.cursor is None:
            return None
        try:
            return key.validate_json(urlsafe_b64decode(self.cursor + "=="), strict=True)
        except ValueError:
            raise Problem("invalid_cursor", "the cursor is not one that this list gave") from None

    def page(self, items: list[Item], key: Callable[[Item], object]) -> Page[Item]:
        if len(items) <= self.limit:
            return Page(items, None)
        cursor = urlsafe_b64encode(json.encode(key(items[self.limit - 1])))
        return Page(items[: self.limit], cursor.decode().rstrip("="))
