from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from counterfoil.common.fields import Moment, MustBe, Sentence, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages import payments
from counterfoil.common.vocabulary import DeliveryStatus, EndpointStatus

DAY = 86_400
TYPES = [type.name for type in payments.ALL]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # The seconds after each failed try. One more try follows the last.
    pauses: Annotated[
        tuple[Annotated[float, Field(gt=0, le=DAY)], ...], Field(min_length=1, max_length=50)
    ] = (5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, DAY)
    timeout: Annotated[float, Field(gt=0, le=60)] = 15
    retention_days: Annotated[int, Field(ge=1, le=36_500)] = 30


def _known(name: str) -> str:
    if name not in TYPES:
        raise ValueError("unknown")
    return name


EventType = Annotated[str, AfterValidator(_known), MustBe(f"one of {', '.join(TYPES)}")]
Address = Annotated[
    str,
    StringConstraints(max_length=2000, pattern=r"^[^\s\x00-\x1f\x7f-\x9f\\]+$"),
    MustBe("a URL of at most 2,000 characters, without spaces or backslashes"),
]


class EndpointRequest(Strict):
    id: Id | None = None
    url: Address
    types: Annotated[list[EventType], Field(min_length=1, max_length=100)] | None = Field(
        default=None, description="Every type, if left out."
    )
    description: Sentence | None = None


class RotationRequest(Strict):
    id: Id | None = None
    overlap_seconds: Annotated[int, Field(ge=0, le=7 * DAY)] = Field(
        default=DAY, description="How long earlier secrets go on signing beside the new one."
    )


class RedeliveryRequest(Strict):
    """With neither `deliveries` nor `status`, all that have not been delivered."""

    deliveries: Annotated[list[Id], Field(max_length=10_000)] | None = None
    status: DeliveryStatus | None = None
    since: Moment | None = None
    until: Moment | None = None


@dataclass(slots=True)
class Endpoint:
    """`secret` is set only in the answer to the request that made that secret."""

    id: str
    url: str
    types: list[str] | None
    description: str | None
    status: EndpointStatus
    actor: str
    created_at: datetime
    changed_by: str | None
    changed_at: datetime | None
    resting_until: datetime | None
    secret: str | None = None


@dataclass(slots=True)
class Attempt:
    """`status` is the receiver's answer, and `error` says why there was none."""

    at: datetime
    duration_ms: int
    status: int | None
    error: str | None


@dataclass(slots=True)
class Delivery:
    """One event for one endpoint. `id` is its `webhook-id`, and `body` is what is sent."""

    id: str
    endpoint: str
    type: str
    subject: str
    status: DeliveryStatus
    created_at: datetime
    due_at: datetime | None
    attempts: list[Attempt]
    body: str


@dataclass(slots=True)
class Redelivered:
    replayed: int


@dataclass(slots=True)
class Due:
    """A delivery that this process has leased, until `lease`."""

    id: str
    body: bytes
    tries: int
    lease: datetime


@dataclass(slots=True)
class Tried:
    due: Due
    attempt: Attempt
    # The seconds that the receiver's `Retry-After` asked for.
    asked: float = 0
