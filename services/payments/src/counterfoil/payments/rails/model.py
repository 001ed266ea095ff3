"""What a rail is given, and what it tells us.

A rail only translates. The saga owns the money, and `dispatching` owns the save-point, the retries
and the rule that a timeout is not a rejection.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal, Protocol

# A refund sends back money that came in by the same rail.
Action = Literal["payout", "charge", "refund"]


@dataclass(slots=True)
class Party:
    """`account` is whatever the rail knows it by: an IBAN, an account number, a card's token."""

    name: str | None = None
    account: str | None = None
    bank: str | None = None


@dataclass(slots=True)
class Parties:
    """The personal data of a payment. It is in no event, and is erased after its retention."""

    payer: Party = field(default_factory=Party)
    payee: Party = field(default_factory=Party)
    remittance: str | None = None
    # Ids that the payment came with, such as `end_to_end_id`. These are kept.
    references: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Note:
    """A line in a payment's trail. `body` is a message as it was sent or received."""

    summary: str
    body: str | None = None


@dataclass(slots=True)
class Instruction:
    """Something to ask of the other side. It reads the same each time, but for `sends`."""

    # The idempotency key, a UUID.
    key: str
    action: Action
    reference: str
    # The customer's account in our books: the one that pays, or that a charge funds.
    account: str
    amount: str
    currency: str
    # For a refund, those of the payment that it sends back.
    parties: Parties
    # For the refund of a charge, that charge's key.
    original: str | None
    created_at: datetime
    # How often it has been sent, this time included.
    sends: int
    traceparent: str


Verdict = Literal[
    # The money moved.
    "settled",
    # It did not, and will not.
    "rejected",
    # They have it, and will tell us. Also "we have seen this one before".
    "in_progress",
    # Asked about it, they find nothing in their lasting records.
    "not_received",
    # No answer, or one that says nothing: a timeout, a 503, a message left for the broker.
    "unknown",
]


@dataclass(slots=True)
class Report:
    key: str
    verdict: Verdict
    note: Note
    # The other side's reason code, such as AC04. It goes into events, so it is never free text.
    reason: str | None = None
    # What really moved, if they say.
    amount: str | None = None
    currency: str | None = None
    # A rejection that answers a second or later copy. It says nothing about the first.
    of_resend: bool = False
    # The seconds that they asked us to wait.
    retry_after: float = 0
    # For a rejection of our own making, why the rail never had it. It goes into events.
    never_arrived: str | None = None


@dataclass(slots=True)
class SettlementDate:
    day: date
    starts_at: datetime


@dataclass(slots=True)
class Terms:
    """What must still happen before announced money has settled."""

    awaits: Literal["confirmation", "cover", "review"] | None = None
    # For how long it awaits that before it parks for a person. With None it parks at once.
    grace_seconds: float | None = None
    # Given only if it is in the future.
    date: SettlementDate | None = None


Outcome = Literal[
    "pending",
    # Rejected as a repeat, which says nothing against a copy that was confirmed.
    "duplicate",
    # The scheme has accepted it. That is final only for an instant offer.
    "accepted",
    "rejected",
    "settled",
    # The bank says that our own account has been credited.
    "credited",
]


@dataclass(slots=True)
class Notice:
    """What a rail says about money that it announced. `reason` is a code, never free text."""

    outcome: Outcome
    note: Note
    reason: str | None = None
    # The amount and currency, if they say.
    money: tuple[str, str] | None = None
    date: SettlementDate | None = None


@dataclass(slots=True)
class Credit:
    """Money that has arrived or is announced. The same `id` on the same rail is booked once."""

    id: str
    # The customer's account code, or None if it names nobody that we could have.
    account: str | None
    amount: str
    currency: str
    parties: Parties
    note: Note
    # None if the money has settled.
    terms: Terms | None = None
    # Why it must not go to `account`, if it must not.
    unplaced: str | None = None


@dataclass(slots=True)
class Return:
    """Money that the other side has moved back. The same `id` on the same rail is booked once."""

    id: str
    # The key of the instruction that it undoes, or None if it names none of ours.
    key: str | None
    amount: str
    currency: str
    reason: str | None
    note: Note
    # "in" for a payout that bounced, "out" for a charge that was taken back.
    direction: Literal["in", "out"] = "in"
    terms: Terms | None = None


@dataclass(frozen=True)
class Patience:
    # The seconds to wait after each try. When they have run out, the payment parks for a person.
    pauses: Sequence[float]
    # For how long the other side remembers a key. After that we ask, and never send again.
    key_lifetime: timedelta
    # How many instructions to take at once, and the longest that `send` or `ask` may then take.
    batch: int
    deadline: float


class Rail(Protocol):
    """`send` and `ask` give one report for each instruction, and need not catch every fault."""

    @property
    def patience(self) -> Patience: ...

    @property
    def names_payer(self) -> bool:
        """Whether it tells the other side the name of our customer who pays."""

    def check(self, action: Action, amount: str, currency: str, parties: Parties) -> None:
        """Raise a `Problem` if this rail could never carry it. No money has moved yet."""

    async def send(self, instructions: Sequence[Instruction]) -> Sequence[Report]: ...

    async def ask(self, instructions: Sequence[Instruction]) -> Sequence[Report]:
        """Find out what became of them, without causing them."""
