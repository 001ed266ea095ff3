"""Building blocks for validating what comes from outside."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Any

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    StringConstraints,
)
from pydantic_core import CoreSchema, core_schema


class Strict(BaseModel):
    """A request. Nothing is coerced, and a field that we do not know is an error."""

    model_config = ConfigDict(extra="forbid", strict=True)


@dataclass(frozen=True)
class MustBe:
    """Replaces pydantic's complaint about a field, often a regular expression, with words."""

    expected: str

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.custom_error_schema(
            handler(source), "invalid_value", custom_error_message=f"must be {self.expected}"
        )


# PostgreSQL's text and jsonb cannot hold NUL.
_NO_NUL = r"^[^\x00]*$"

MetadataKey = Annotated[
    str,
    StringConstraints(min_length=1, max_length=100, pattern=_NO_NUL),
    MustBe("a key of 1 to 100 characters, without NUL"),
]
Sentence = Annotated[
    str,
    StringConstraints(max_length=1000, pattern=_NO_NUL),
    MustBe("a string of at most 1,000 characters, without NUL"),
]
Reason = Annotated[
    str,
    StringConstraints(max_length=1000, pattern=r"^\s*[^\s\x00][^\x00]*$"),
    MustBe("some words, of at most 1,000 characters, without NUL"),
]
Metadata = Annotated[dict[MetadataKey, Sentence], Field(max_length=50)]

Label = Annotated[
    str,
    StringConstraints(pattern=r"^[a-z][a-z0-9_.-]{0,63}$"),
    MustBe("up to 64 lower-case letters, digits, '_', '.' or '-', starting with a letter"),
]


def _spelt_out(value: object) -> object:
    """Left alone, pydantic reads any number, quoted or not, as seconds since 1970."""
    if isinstance(value, date) or (isinstance(value, str) and value[4:5] == "-"):
        return value
    raise ValueError("not a date")


FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(2999, 12, 31)
Day = Annotated[
    date,
    Field(ge=FIRST_DAY, le=LAST_DAY, strict=False),
    BeforeValidator(_spelt_out),
    MustBe("a date from 1900 to 2999, written YYYY-MM-DD"),
]
Moment = Annotated[
    AwareDatetime,
    Field(ge=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC), strict=False),
    BeforeValidator(_spelt_out),
    MustBe("a time from 1900 to 2999 with its offset, such as 2030-01-31T09:30:00Z"),
]
