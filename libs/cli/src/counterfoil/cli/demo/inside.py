"""The demo's customers, and the money that they pay each other."""

import asyncio
import random
from contextlib import suppress

from counterfoil.client import AsyncClient, credit, debit, errors, id_for
from counterfoil.client.answers import CustomerAccount
from counterfoil.common.money import format_amount

_CUSTOMERS = 24
# Each currency's decimals, and a typical payment in its minor units.
_CURRENCIES = {"EUR": (2, 40_00), "GBP": (2, 35_00), "JPY": (0, 6_000)}


async def keep_paying(client: AsyncClient, accounts: dict[str, list[CustomerAccount]]) -> None:
    while True:
        currency = random.choice(list(_CURRENCIES))
        codes = [account.code for account in accounts[currency]]
        await asyncio.gather(
            *(_move_money(client, currency, codes) for _ in range(random.randint(1, 4)))
        )
        await asyncio.sleep(random.expovariate(3))


async def open_bank(client: AsyncClient) -> dict[str, list[CustomerAccount]]:
    async def deposit(currency: str, account: str, payments: int) -> None:
        decimals, typical = _CURRENCIES[currency]
        amount = format_amount(typical * payments, decimals)
        id = id_for(f"demo/deposit/{account}")
        await client.journals.transfer(_float(currency), account, amount, id=id)

    async def open_customer(number: int) -> list[CustomerAccount]:
        name = f"demo/customer/{number}"
        customer = await client.customers.create(f"Demo customer {number}", id=id_for(name))
        accounts = []
        for currency in _CURRENCIES:
            account = await client.customers.open_account(
                customer.id, currency, id=id_for(f"{name}/{currency}"), wait=60
            )
            accounts.append(account)
            await deposit(currency, account.code, 20 + number)
        return accounts

    for currency in _CURRENCIES:
        capital = f"equity.capital.{currency}"
        for code in (_float(currency), _fees(currency), capital):
            await client.accounts.open(code)
        await deposit(currency, capital, 100)
    opened = await asyncio.gather(*map(open_customer, range(1, _CUSTOMERS + 1)))
    return {currency: [theirs[at] for theirs in opened] for at, currency in enumerate(_CURRENCIES)}


async def _move_money(client: AsyncClient, currency: str, accounts: list[str]) -> None:
    """Mostly payments, some too large to succeed, and now and then a deposit less a fee."""
    decimals, typical = _CURRENCIES[currency]
    units = 1 + int(typical * random.lognormvariate(0, 1.4))
    source, destination = random.sample(accounts, 2)
    if random.random() < 0.95:
        await client.payments.pay(source, destination, format_amount(units, decimals), wait=0)
        return
    fee = typical // 100
    entries = [
        debit(_float(currency), format_amount(units + fee, decimals)),
        credit(destination, format_amount(units, decimals)),
        credit(_fees(currency), format_amount(fee, decimals)),
    ]
    # Someone trying the demo may have frozen or closed the account.
    with suppress(errors.AccountFrozen, errors.AccountClosed):
        await client.journals.post(entries, kind="deposit")


def _float(currency: str) -> str:
    return f"asset.float.bank.{currency}"


def _fees(currency: str) -> str:
    return f"revenue.fee.deposit.{currency}"
