"""What the payments service publishes, keyed by payment. Each event is the whole payment."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Amount, Currency

PaymentStatus = Literal["pending", "completed", "failed"]
StepStatus = Literal["pending", "posted", "refused"]


@dataclass(slots=True)
class Step:
    """One request to the ledger. If it posts, `id` is the journal's id."""

    id: Id
    name: str
    attempt: int
    status: StepStatus


@dataclass(slots=True)
class Payment:
    """`version` rises with each change, so a reader keeps the highest that it has seen."""

    id: Id
    reference: str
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


BY_STATUS: dict[PaymentStatus, MessageType[Payment]] = {
    "pending": MessageType("payments.payment_accepted.v1", Payment, "A payment has begun."),
    "completed": MessageType("payments.payment_completed.v1", Payment, "The money arrived."),
    "failed": MessageType("payments.payment_failed.v1", Payment, "It ended; no money moved."),
}
ALL = list(BY_STATUS.values())
