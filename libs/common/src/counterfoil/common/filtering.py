"""The SQL of a search."""

from typing import Any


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

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __str__(self) -> str:
        return " AND ".join(self._parts) or "true"
