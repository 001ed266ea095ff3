from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.common.messages.payments import Payment, PaymentKind, Price
from counterfoil.payments.rails.model import Note, Parties


@dataclass(slots=True)
class Marks:
    """What a saga remembers beyond the payment that it shows. Most payments have none."""

    cancelled: bool = False
    # Why the rail's answer is no longer awaited, while it is not.
    parked: str | None = None
    # Why the money belongs in suspense from the start: a code and its detail.
    unplaced: tuple[str, str] | None = None
    # By the name of the step that stranded it, the account that a person chose for some money.
    placed: dict[str, str] = field(default_factory=dict)
    # The minor units of the source's currency that refunds and returns have given back.
    given_back: int = 0
    returned: bool = False


@dataclass(slots=True)
class State:
    """A payment's row."""

    payment: Payment
    marks: Marks | None
    fingerprint: bytes
    traceparent: str
    # When to send its step again, or to begin. None if it waits for a rail or a person.
    due_at: datetime | None = None
    # The account whose change of status would let it go on.
    waits_on: str | None = None

    def mark(self) -> Marks:
        if self.marks is None:
            self.marks = Marks()
        return self.marks


@dataclass(slots=True)
class Order:
    """A checked request for a payment."""

    id: str
    fingerprint: bytes
    kind: PaymentKind
    source: str
    destination: str
    amount: str
    metadata: dict[str, str]
    actor: str
    traceparent: str
    price: Price | None = None
    rail: str | None = None
    quote: str | None = None
    parent: str | None = None
    execute_at: datetime | None = None
    parties: Parties | None = None
    marks: Marks | None = None
    note: Note | None = None


@dataclass(slots=True)
class Accepted:
    payment: Payment
    fresh: bool
