from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

TransferKind = Literal[
    "standard",
    # An offer (local instrument INST). The money moves only if the bank confirms it.
    "instant",
    # An announcement (settlement method COVE). The money moves only when its cover comes.
    "cover",
    # The money comes to our account, but its creditor agent is another bank.
    "other_bank",
    # The whole message is for another bank, so no money comes to our account.
    "misrouted",
]
Decision = Literal["confirm", "reject"]


@dataclass(slots=True)
class Entry:
    """A line of the bank's own record. It moved money if it is `booked` and not `refused`."""

    # The instruction's key, or for money paid in, its UETR.
    key: str
    # `paid` left our account at the bank; `received` and `returned` came into it.
    kind: Literal["paid", "refused", "received", "returned"]
    amount: str
    currency: str
    # Whose account was credited, and the name of whoever is outside.
    account: str
    name: str
    # The id of the message that tells of it, so that telling it again is a repeat.
    message: str
    at: str
    transfer: TransferKind = "standard"
    settles_on: date | None = None
    # Money that is on its way in has a further line, with the same `message`, for each change.
    status: Literal["announced", "confirmed", "rejected", "booked"] = "booked"

    @property
    def needs_confirmation(self) -> bool:
        return self.status == "announced" and self.transfer not in ("standard", "other_bank")

    @property
    def change(self) -> Decimal:
        """What it did to our account at the bank, unless it was refused."""
        return Decimal(self.amount) * (-1 if self.kind == "paid" else 1)


@dataclass(slots=True)
class Request:
    """A transfer or a question, as the bank read it."""

    format: str
    message: str
    key: str
    amount: str = ""
    currency: str = ""
    account: str = ""
    name: str = ""
