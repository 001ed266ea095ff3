from dataclasses import dataclass

from pydantic import Field

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Metadata, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import Payment, PaymentStatus
from counterfoil.common.money import Amount


class PaymentRequest(Strict):
    id: Id | None = None
    source: AccountCode = Field(description="The customer's account that pays.")
    destination: AccountCode = Field(description="A customer's account in the same currency.")
    amount: Amount
    metadata: Metadata | None = Field(
        default=None, description="Copied to the journal and to events, so no personal data."
    )


@dataclass(slots=True)
class Order:
    """A checked request for a payment."""

    id: str
    fingerprint: bytes
    source: str
    destination: str
    amount: int
    decimals: int
    metadata: dict[str, str]
    actor: str
    traceparent: str


@dataclass(slots=True)
class Accepted:
    payment: Payment
    fresh: bool


@dataclass(slots=True)
class Answer:
    """What the ledger said about a step."""

    payment: str
    step: str
    status: PaymentStatus
    code: str | None
    detail: str | None
    traceparent: str
