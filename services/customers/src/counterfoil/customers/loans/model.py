from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Label, Strict
from counterfoil.common.ids import Id
from counterfoil.common.money import Amount


class LoanRequest(Strict):
    id: Id | None = None
    destination: AccountCode = Field(description="The borrower's account, which gets the money.")
    amount: Amount
    product: Label = Field(description="A loan product of the ledger's.")


@dataclass(slots=True)
class Reading:
    """The part of the read model's answer that a loan is decided on."""

    headroom: str
    settled: bool
    as_of: datetime | None
    lag_ms: int | None
