"""What two regions' payments services say to each other. The topic says which region speaks."""

from dataclasses import dataclass

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Amount, Currency


@dataclass(slots=True)
class Crossing:
    """The sender has put `amount` in its clearing account, for the receiver to pay out of its own.

    A refund names the receiver's payment in `refunds`, and goes to whoever paid that.
    """

    payment: Id
    reference: str
    source: AccountCode
    destination: AccountCode | None
    refunds: Id | None
    amount: Amount
    currency: Currency
    metadata: dict[str, str]
    actor: str


@dataclass(slots=True)
class CrossingEnded:
    """The money was credited, or if there is a `code` it was not and never will be."""

    payment: Id
    code: str | None
    detail: str | None


SENT = MessageType("payments.crossing_sent.v1", Crossing, "A payment for another region.")
ENDED = MessageType("payments.crossing_ended.v1", CrossingEnded, "That region's final answer.")
ALL = (SENT, ENDED)
