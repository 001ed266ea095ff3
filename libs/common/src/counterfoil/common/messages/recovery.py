"""What payments publishes on `payments.recovery`, so that `counterfoil recover` can bring it back.

These events are not payments, so they stay off `payments.events`. The topic has one partition,
which keeps them in order. Nobody's name or outside account number is in them.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from counterfoil.common.ids import Id
from counterfoil.common.messages import files
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.messages.payments import Payment


@dataclass(slots=True)
class TermSet:
    """`term` is the corridor or rate as the API gave it. It replaces the last one of its `name`.

    `fingerprint` is the digest of the request, in hex, by which a repeat is recognised.
    """

    id: Id
    name: str
    term: dict[str, Any]
    fingerprint: str
    recorded_at: datetime


@dataclass(slots=True)
class CorridorSet(TermSet):
    pass


@dataclass(slots=True)
class RateSet(TermSet):
    pass


@dataclass(slots=True)
class QuoteSaved:
    """`quote` is the quote as the API gave it, when it was made or `released`."""

    id: Id
    released: bool
    quote: dict[str, Any]


@dataclass(slots=True)
class RailOutcome:
    """What a rail, or a person in its place, last said became of a payment.

    It is `counted` once the rail has said how much moved, and any difference has been booked.
    """

    verdict: Literal["settled", "rejected"]
    by_person: bool
    counted: bool


@dataclass(slots=True)
class SagaSaved:
    """A payment that has left the plain path, with what its saga remembers about that.

    `revision` rises with each of a payment's events. `resolutions` are the ids of the requests by
    which people have resolved it.
    """

    payment: Payment
    revision: int
    flags: dict[str, Any]
    rail_outcome: RailOutcome | None
    resolutions: list[Id]


@dataclass(slots=True)
class AnnouncementSaved:
    """`ids` are those by which the bank may later confirm or reject this unsettled payment."""

    payment: Id
    ids: dict[str, str | None]


@dataclass(slots=True)
class NoticeSaved:
    """A confirmation or rejection that came before its transfer. It is `used` once they have met.

    `digest` is the SHA-256 of its message, in hex, and `position` is its place in that message.
    """

    digest: str
    position: int
    recorded_at: datetime
    used: bool
    notice: dict[str, Any]


ANNOUNCEMENT_SAVED = MessageType(
    "payments.announcement_saved.v1", AnnouncementSaved, "The bank announced unsettled money."
)
NOTICE_SAVED = MessageType(
    "payments.notice_saved.v1", NoticeSaved, "A notice that came early was kept or used."
)
QUOTE_SAVED = MessageType("payments.quote_saved.v1", QuoteSaved, "A quote was made or released.")
SAGA_SAVED = MessageType("payments.saga_saved.v1", SagaSaved, "A saga with flags has changed.")
CORRIDOR_SET = MessageType("payments.corridor_set.v1", CorridorSet, "A corridor came into force.")
RATE_SET = MessageType("payments.rate_set.v1", RateSet, "An exchange rate came into force.")

ALL: list[MessageType[Any]] = [
    CORRIDOR_SET,
    RATE_SET,
    QUOTE_SAVED,
    SAGA_SAVED,
    ANNOUNCEMENT_SAVED,
    NOTICE_SAVED,
    *files.ALL,
]
