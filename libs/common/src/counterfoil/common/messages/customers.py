"""What the customers service publishes, keyed by customer. Personal data is never in it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Amount, Currency

AccountStatus = Literal["pending", "open", "failed"]
LoanStatus = Literal["pending", "paid_out", "failed"]


@dataclass(slots=True)
class CustomerChanged:
    """`erased` says that their personal data is gone, so any copy of it should go too."""

    id: Id
    reference: str
    region: str
    actor: str
    version: int
    erased: bool = False


@dataclass(slots=True)
class AccountChanged:
    id: Id
    customer: Id
    code: AccountCode
    currency: Currency
    status: AccountStatus
    actor: str
    created_at: datetime


@dataclass(slots=True)
class Loan:
    """`account` is the loan's own in the ledger, and its balance is what is owed.

    `payout` is the id of the payment to `destination`, null until `account` is open. `code` and
    `detail` say why the loan failed, if it did.
    """

    id: Id
    customer: Id
    account: AccountCode
    destination: AccountCode
    amount: Amount
    currency: Currency
    product: str
    status: LoanStatus
    payout: Id | None
    code: str | None
    detail: str | None
    actor: str
    created_at: datetime
    ended_at: datetime | None


CUSTOMER_CREATED = MessageType("customers.customer_created.v1", CustomerChanged, "A new customer.")
CUSTOMER_AMENDED = MessageType(
    "customers.customer_amended.v1", CustomerChanged, "A customer's details changed."
)
ACCOUNT_BY_STATUS: dict[AccountStatus, MessageType[AccountChanged]] = {
    "pending": MessageType(
        "customers.account_requested.v1", AccountChanged, "Asked of the ledger."
    ),
    "open": MessageType("customers.account_opened.v1", AccountChanged, "Ready for use."),
    "failed": MessageType("customers.account_failed.v1", AccountChanged, "The ledger refused it."),
}
LOAN_BY_STATUS: dict[LoanStatus, MessageType[Loan]] = {
    "pending": MessageType("customers.loan_approved.v1", Loan, "It fits in the headroom."),
    "paid_out": MessageType("customers.loan_paid_out.v1", Loan, "The borrower has the money."),
    "failed": MessageType("customers.loan_failed.v1", Loan, "Nothing was lent."),
}
LOAN_OPENED = MessageType("customers.loan_opened.v1", Loan, "Payments is to pay it out.")
ALL: list[MessageType[Any]] = [
    CUSTOMER_CREATED,
    CUSTOMER_AMENDED,
    *ACCOUNT_BY_STATUS.values(),
    *LOAN_BY_STATUS.values(),
    LOAN_OPENED,
]
