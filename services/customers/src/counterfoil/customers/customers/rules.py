from dataclasses import replace

from counterfoil.common.errors import Problem
from counterfoil.common.messages.customers import (
    CUSTOMER_AMENDED,
    CUSTOMER_CREATED,
    CustomerChanged,
)
from counterfoil.common.messages.envelope import Envelope
from counterfoil.customers.customers.model import Amendment, Customer

ERASED_NAME = "Erased customer"


def check_unerased(customer: Customer) -> None:
    if customer.erased_at:
        raise Problem("customer_erased", f"the personal data of {customer.reference} was erased")


def amend(customer: Customer, amendment: Amendment) -> Customer | None:
    """The next version, or None if nothing would change, so that a repeat is harmless."""
    check_unerased(customer)
    changes = amendment.model_dump(exclude_unset=True, exclude={"version"})
    if changes.get("name", customer.name) is None:
        raise Problem("invalid_request", "name: a customer must have one")
    if replace(customer, **changes) == customer:
        return None
    if amendment.version not in (None, customer.version):
        raise Problem("version_conflict", f"{customer.reference} is at version {customer.version}")
    return replace(customer, **changes, version=customer.version + 1)


def event(change: CustomerChanged, traceparent: str) -> Envelope:
    type = CUSTOMER_CREATED if change.version == 1 else CUSTOMER_AMENDED
    return type.wrap(change, f"customer:{change.id}:{change.version}", change.id, traceparent)
