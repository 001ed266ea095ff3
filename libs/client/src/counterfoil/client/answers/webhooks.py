"""Endpoints, and what was sent to them."""

from datetime import datetime

from msgspec import Struct

from counterfoil.common.vocabulary import DeliveryStatus, EndpointStatus


class Endpoint(Struct):
    """`secret` is set only in the answer to `create` or `rotate`."""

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
    secret: str | None


class Attempt(Struct):
    """`status` is the receiver's answer, and `error` says why there was none."""

    at: datetime
    duration_ms: int
    status: int | None
    error: str | None


class Delivery(Struct):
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
