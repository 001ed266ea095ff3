"""How customers and their accounts are shown."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table

if TYPE_CHECKING:
    from counterfoil.client.answers import Customer, CustomerAccount


def customer(it: Customer) -> None:
    print_fields(
        {
            "Customer": it.reference,
            "Name": it.name,
            "Email": it.email,
            "Id": it.id,
            "Added": it.created_at,
            "Erased": it.erased_at,
        }
    )


def customers(them: Iterable[Customer]) -> None:
    rows = ([it.reference, it.name, it.email, it.created_at] for it in them)
    print_table(["Customer", "Name", "Email", "Added"], rows)


def account(it: CustomerAccount) -> None:
    accounts([it])


def accounts(them: Iterable[CustomerAccount]) -> None:
    rows = ([it.code, it.sort_code, it.account_number, it.product, it.status] for it in them)
    print_table(["Account", "Sort code", "Number", "Product", "Opening"], rows)
