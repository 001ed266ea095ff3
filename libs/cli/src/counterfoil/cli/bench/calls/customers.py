"""Customers, their accounts and their loans."""

import random
from functools import partial
from itertools import islice

from counterfoil.cli.bench.calls.crowds import CUSTOMERS, LOAN
from counterfoil.cli.bench.calls.watch import (
    ONE_READ,
    ONE_WRITE,
    PAGE,
    SEARCH,
    Call,
    Watch,
)
from counterfoil.client import Client


def measure(watch: Watch, bank: Client) -> None:
    customers, loans = bank.customers, bank.loans
    first = [next(customers.accounts(id)) for id in CUSTOMERS]
    lent = [next(loans.of(id)).id for id in CUSTOMERS]
    codes = [account.code for account in islice(customers.accounts(CUSTOMERS[1]), PAGE)]
    reference = customers.get(CUSTOMERS[1]).reference

    def erase(with_accounts: bool) -> Call:
        id = customers.create("Leaver").id
        for _ in range(10 if with_accounts else 0):
            customers.open_account(id, "EUR")
        return partial(customers.erase, id, close_accounts=True)

    watch.compare(
        "a customer of one account, and one of many",
        lambda many: partial(customers.get, CUSTOMERS[many]),
        lambda many: partial(customers.amend, CUSTOMERS[many], name=f"Name {random.random()}"),
        lambda many: partial(customers.accounts, CUSTOMERS[many]),
        lambda many: partial(customers.account, CUSTOMERS[many], first[many].id),
        lambda many: partial(customers.open_account, CUSTOMERS[many], "EUR"),
        lambda many: partial(loans.open, CUSTOMERS[many], first[many].code, "850", product=LOAN),
        lambda many: partial(loans.of, CUSTOMERS[many]),
        lambda many: partial(loans.get, CUSTOMERS[many], lent[many]),
    )
    watch.compare(
        SEARCH,
        lambda many: partial(customers.search, name="Customer" if many else "Customer 177"),
        lambda many: partial(customers.holders, codes if many else codes[:1]),
    )
    watch.compare("a customer of no account, and one of ten", erase)
    watch.time(
        ONE_READ,
        lambda: partial(customers.all),
        lambda: partial(customers.search, reference=reference),
    )
    watch.time(ONE_WRITE, lambda: partial(customers.create, "New customer"))
