from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.common.messages.payments import Payment, PaymentKind, Price, StepStatus
from counterfoil.payments.rails.model import Note, Outcome, Parties


@dataclass(slots=True)
class Marks:
    """What a saga remembers beyond the payment that it shows. Most payments have none."""

    cancelled: bool = False
    # The tries on its rail have run out, or with `not_running`, no process makes them.
    parked: bool = False
    not_running: str | None = None
    # Why one end of it is the suspense account.
    unplaced: str | None = None
    # The refused steps to try again, and those that a person has said to leave undone.
    retry: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    # Where a person has sent the money of a failed payment, in place of its source.
    restore_to: str | None = None
    # The minor units of the source's currency that refunds and returns have given back.
    given_back: int = 0
    returned: bool = False
    # A return did not fit in what was left, so nobody knows how much is.
    overdrawn: bool = False
    # A restore lost a time in which its rail may have been sent it.
    doubted: bool = False
    # Why it fails without the ledger's being asked: a code and a detail.
    refusal: tuple[str, str] | None = None
    # The minor units of its refunds that bounced, and that count as left again.
    bounced: int = 0
    # For a refund that is being unwound: the returns that take its money for a chargeback's
    # excess, each with the minor units that it takes.
    claimed: dict[str, int] = field(default_factory=dict)
    # For announced money: how long it waits to be confirmed, and whether it has been.
    grace_seconds: float | None = None
    confirmed: bool = False
    # The strongest thing that the rail has said about it, and whether that reversed how it ended.
    outcome: Outcome | None = None
    corrected: bool = False

    def unpark(self) -> None:
        self.parked, self.not_running = False, None


@dataclass(slots=True)
class State:
    """A payment's row."""

    payment: Payment
    marks: Marks | None
    fingerprint: bytes
    traceparent: str
    # When its last step began or its status changed.
    changed_at: datetime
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
    origin: str | None = None


@dataclass(slots=True)
class Accepted:
    payment: Payment
    fresh: bool


@dataclass(slots=True)
class Answer:
    """What the ledger said about a step."""

    payment: str
    step: str
    status: StepStatus
    traceparent: str
    code: str | None = None
    detail: str | None = None
