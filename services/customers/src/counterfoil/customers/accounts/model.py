from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Label, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.customers import AccountStatus
from counterfoil.common.money import Currency


class AccountRequest(Strict):
    id: Id | None = None
    currency: Currency
    product: Label | None = Field(default=None, description="A deposit product of the ledger's.")


@dataclass(slots=True)
class CustomerAccount:
    """`code` names the account in the ledger. `detail` says why it failed, if it did."""

    id: Id
    customer: Id
    code: AccountCode
    currency: Currency
    sort_code: str
    account_number: str
    status: AccountStatus
    detail: str | None
    actor: str
    created_at: datetime
    product: str | None


@dataclass(slots=True)
class Answer:
    """What the ledger said about a code."""

    code: str
    status: AccountStatus
    detail: str | None
    traceparent: str
    refusal: str | None = None
    next_free: str | None = None

    @property
    def is_taken(self) -> bool:
        """Whether another account has the code or its number."""
        return self.refusal in ("number_taken", "id_conflict")
