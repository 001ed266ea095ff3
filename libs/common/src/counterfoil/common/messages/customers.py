"""What the customers service publishes, keyed by customer. Personal data is never in it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Currency

AccountStatus = Literal["pending", "open", "failed"]


@dataclass(slots=True)
class CustomerChanged:
    id: Id
    reference: str
    region: str
    actor: str
    version: int


@dataclass(slots=True)
class AccountChanged:
    id: Id
    customer: Id
    code: AccountCode
    currency: Currency
    status: AccountStatus
    actor: str
    created_at: datetime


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
ALL: list[MessageType[Any]] = [CUSTOMER_CREATED, CUSTOMER_AMENDED, *ACCOUNT_BY_STATUS.values()]
