"""Customers and their accounts."""

from datetime import datetime

from msgspec import Struct

from counterfoil.common.messages.customers import AccountStatus as OpeningStatus


class Customer(Struct):
    id: str
    reference: str
    name: str
    email: str | None
    region: str
    created_at: datetime
    version: int
    erased_at: datetime | None = None


class Holder(Struct):
    """Whose an account or a loan is. A loan has no sort code, number or IBAN."""

    account: str
    customer: Customer
    sort_code: str | None
    account_number: str | None
    iban: str | None


class Holders(Struct):
    holders: list[Holder]


class CustomerAccount(Struct):
    """`code` names the account in the ledger. `detail` says why it failed, if it did."""

    id: str
    customer: str
    code: str
    currency: str
    sort_code: str
    account_number: str
    status: OpeningStatus
    detail: str | None
    actor: str
    created_at: datetime
    product: str | None
