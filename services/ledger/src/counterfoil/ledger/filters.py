"""The parts that searches of accounts and of journals share."""

from typing import Annotated, Any

from msgspec import json
from pydantic import Field, StringConstraints

from counterfoil.common.fields import MustBe

Prefix = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,200}$"),
    MustBe("the start of an account code, such as liability.customer."),
]
_Pair = Annotated[
    str,
    StringConstraints(pattern=r"^[^\x00:]+:[^\x00]*$", max_length=1101),
    MustBe("key:value"),
]
MetadataFilter = Annotated[
    list[_Pair], Field(max_length=5, description="`key:value`. Repeat it to match several.")
]


class Conditions:
    """A WHERE clause that is built from the filters given. Values only ever go in as parameters."""

    def __init__(self, values: list[Any] | None = None) -> None:
        self.values: list[Any] = [] if values is None else values
        self._parts: list[str] = []

    def add(self, template: str, value: object) -> None:
        """Unless the value is None. `{}` in the template stands for it."""
        if value is not None:
            self.values.append(value)
            self._parts.append(template.replace("{}", f"${len(self.values)}"))

    def require(self, sql: str) -> None:
        self._parts.append(sql)

    def add_prefix(self, column: str, prefix: str | None) -> None:
        # Not LIKE, in which the underscore that codes may hold is a wildcard.
        self.add(f"{column} >= {{}} AND {column} < {{}} || '~'", prefix)

    def add_metadata(self, column: str, pairs: list[str]) -> None:
        for key, _, value in (pair.partition(":") for pair in pairs):
            self.add(f"{column} @> {{}}::jsonb", json.encode({key: value}).decode())

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __str__(self) -> str:
        return " AND ".join(self._parts) or "true"
