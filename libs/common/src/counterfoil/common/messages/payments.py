"""What the payments service publishes, keyed by payment. Each event is the whole payment.

Nobody's name or outside account number is in these.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Amount, Currency, format_amount, parse_written
from counterfoil.common.vocabulary import PaymentKind as PaymentKind
from counterfoil.common.vocabulary import PaymentStatus as PaymentStatus

StepStatus = Literal["pending", "posted", "applied", "refused"]

# The `rail` of a payment to or from another region is this and the region's name.
REGION_RAIL = "region."
# Of those, the kinds that leave. The others arrive.
LEAVING: tuple[PaymentKind, ...] = ("internal", "refund")


@dataclass(slots=True)
class Step:
    """One request to the ledger or a rail. If it is `posted`, `id` is its journal's id."""

    id: Id
    name: str
    attempt: int
    status: StepStatus
    code: str | None = None
    detail: str | None = None
    ended_at: datetime | None = None


@dataclass(slots=True)
class Fee:
    account: AccountCode
    amount: Amount


@dataclass(slots=True)
class Price:
    """The source pays `total`. Less `fees` and `rounding` that is `net`, which times `rate` is
    `delivered`.

    With a quote the payment's amount is `total`. Without one the fees are on top, and the amount
    is `delivered`. `remainders` has the exact fraction of a minor unit that each rounding moved.
    """

    fees: list[Fee]
    rounding: Amount
    net: Amount
    rate: str | None
    delivered: Amount
    currency: Currency
    remainders: dict[str, str]
    # A factory keeps the empty default, which is no amount, out of the published schemas.
    total: Amount = field(default_factory=str)

    def __post_init__(self) -> None:
        # Prices that an earlier release stored or published have no total.
        if not self.total:
            parts = (self.net, self.rounding, *(fee.amount for fee in self.fees))
            units = sum(parse_written(part)[0] for part in parts)
            self.total = format_amount(units, parse_written(self.net)[1])


@dataclass(slots=True)
class Payment:
    """Money goes from `source` to `destination`. The outside world is a rail's float account.

    `version` rises with each event, so a reader keeps the highest that it has seen. `parent` is
    the payment that this one refunds, returns or adjusts. `refunded` is how much of what was
    delivered has gone back, or is on its way. `origin` is the payment in another region that this
    one arrived from, or that it refunds.
    """

    id: Id
    reference: str
    kind: PaymentKind
    status: PaymentStatus
    code: str | None
    detail: str | None
    source: AccountCode
    destination: AccountCode
    amount: Amount
    currency: Currency
    metadata: dict[str, str]
    steps: list[Step]
    journals: list[Id]
    actor: str
    created_at: datetime
    ended_at: datetime | None
    version: int
    price: Price | None = None
    rail: str | None = None
    quote: Id | None = None
    parent: Id | None = None
    refunded: Amount | None = None
    execute_at: datetime | None = None
    origin: Id | None = None


def peer_of(rail: str | None) -> str | None:
    """The region at the other end, if it is one."""
    return rail.removeprefix(REGION_RAIL) if rail and rail.startswith(REGION_RAIL) else None


BY_STATUS: dict[PaymentStatus, MessageType[Payment]] = {
    "pending": MessageType("payments.payment_accepted.v1", Payment, "A payment has begun."),
    "completed": MessageType("payments.payment_completed.v1", Payment, "The money arrived."),
    "failed": MessageType("payments.payment_failed.v1", Payment, "It ended, fully unwound."),
    "returned": MessageType(
        "payments.payment_returned.v1", Payment, "The other side sent it back."
    ),
    "needs_attention": MessageType(
        "payments.payment_needs_attention.v1", Payment, "It waits for a person."
    ),
}
RESUMED = MessageType(
    "payments.payment_resumed.v1", Payment, "It is pending again, or its scheduled time has come."
)
ALL = [*BY_STATUS.values(), RESUMED]
