from dataclasses import dataclass
from decimal import Decimal
from typing import Literal


@dataclass(slots=True)
class Entry:
    """A line of the bank's own record. All but `refused` moved money."""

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
