from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from counterfoil.common.fields import MustBe, Strict
from counterfoil.common.ids import Id

Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
    MustBe("1 to 200 characters on one line, without control characters"),
]
Email = Annotated[
    str,
    StringConstraints(max_length=254, pattern=r"^[^@\x00-\x20\x7f]+@[^@\x00-\x20\x7f]+$"),
    MustBe("an email address"),
]


class CustomerRequest(Strict):
    id: Id | None = None
    name: Name
    email: Email | None = None


class Amendment(Strict):
    """Only the fields that are given change. A null `email` removes it."""

    name: Name | None = None
    email: Email | None = None
    version: int | None = Field(default=None, description="Refuse unless it is at this version.")


@dataclass(slots=True)
class Customer:
    """Once `erased_at` is set, `name` is "Erased customer" and there is no `email`."""

    id: Id
    reference: str
    name: str
    email: str | None
    region: str
    created_at: datetime
    version: int
    erased_at: datetime | None


@dataclass(slots=True, repr=False)
class Applicant:
    """A checked request to become a customer. `meaning` is its fingerprint."""

    id: str
    meaning: bytes
    name: str
    email: str | None
    actor: str
    traceparent: str
