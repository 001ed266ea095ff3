"""What payments publishes on `payments.recovery`, so that `counterfoil recover` can bring it back.

These events are not payments, so they stay off `payments.events`. The topic has one partition,
which keeps them in order. Nobody's name or outside account number is in them.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from counterfoil.common.ids import Id
from counterfoil.common.messages import files
from counterfoil.common.messages.envelope import MessageType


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


CORRIDOR_SET = MessageType("payments.corridor_set.v1", CorridorSet, "A corridor came into force.")
RATE_SET = MessageType("payments.rate_set.v1", RateSet, "An exchange rate came into force.")

ALL: list[MessageType[Any]] = [
    CORRIDOR_SET,
    RATE_SET,
    *files.ALL,
]
