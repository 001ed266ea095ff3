"""The demo's products, its reserve, and a few savers who also borrow. The rates are made up."""

import asyncio
import random

from counterfoil.client import AsyncClient, errors, id_for
from counterfoil.client.answers import CustomerAccount
from counterfoil.common.messages.customers import Loan
from counterfoil.common.money import format_amount
from counterfoil.common.vocabulary import Cycle, ProductKind

_PRODUCTS: dict[str, tuple[ProductKind, str, Cycle]] = {
    "savings": ("deposit", "0.015", "monthly"),
    "personal-loan": ("loan", "0.079", "monthly"),
    "base-rate": ("reserve", "0.04", "daily"),
}
_CURRENCIES = ("EUR", "GBP")
_RESERVE, _SAVED = "12000.00", "2000.00"
_LOANS = ("500.00", "750.00", "1000.00")


async def keep_lending(client: AsyncClient, accounts: dict[str, list[CustomerAccount]]) -> None:
    for code, (kind, rate, cycle) in _PRODUCTS.items():
        await client.products.create(
            code, kind, rate, cycle=cycle, id=id_for(f"demo/product/{code}")
        )
    for currency in _CURRENCIES:
        reserve, capital = f"asset.reserve.central.{currency}", f"equity.capital.{currency}"
        await client.accounts.open(reserve, product="base-rate")
        await client.journals.transfer(reserve, capital, _RESERVE, id=id_for(f"demo/{reserve}"))
    await asyncio.gather(
        *(
            _borrow_and_repay(client, account, amount)
            for currency in _CURRENCIES
            for account, amount in zip(accounts[currency], _LOANS, strict=False)
        )
    )


async def _borrow_and_repay(client: AsyncClient, current: CustomerAccount, amount: str) -> None:
    savings = await _open_savings(client, current)
    loan = await _borrow(client, current, amount)
    while loan.status != "failed":
        part = format_amount(random.randint(1_00, 3_00), 2)
        repayment = await client.payments.pay(savings, loan.account, part)
        if repayment.code == "exceeds_loan":
            return
        await asyncio.sleep(random.uniform(15, 45))


async def _open_savings(client: AsyncClient, current: CustomerAccount) -> str:
    currency, id = current.currency, id_for(f"demo/savings/{current.id}")
    savings = await client.customers.open_account(
        current.customer, currency, product="savings", id=id, wait=60
    )
    id = id_for(f"demo/deposit/{savings.code}")
    await client.journals.transfer(f"asset.float.bank.{currency}", savings.code, _SAVED, id=id)
    return savings.code


async def _borrow(client: AsyncClient, current: CustomerAccount, amount: str) -> Loan:
    id = id_for(f"demo/loan/{current.id}")
    while True:
        try:
            return await client.loans.open(
                current.customer, current.code, amount, product="personal-loan", id=id, wait=60
            )
        except (errors.ExceedsHeadroom, errors.HeadroomUnknown):
            await asyncio.sleep(1)  # the read model has yet to see the deposits
