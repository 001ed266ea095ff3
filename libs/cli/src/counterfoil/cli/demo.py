"""A small bank, driven through the public API alone.

Set-up uses fixed idempotency keys, so starting the demo again replays it and adds nothing.
"""

import asyncio
import random
from typing import Any
from uuid import uuid4

from counterfoil.cli.target import Services, Target, calling
from counterfoil.common.money import format_amount

_CUSTOMERS = 24
# Each currency's decimals, and a typical payment in its minor units.
_CURRENCIES = {"EUR": (2, 40_00), "GBP": (2, 35_00), "JPY": (0, 6_000)}


async def drive(target: Target) -> None:
    async with calling(target) as services:
        accounts = await _open_bank(services)
        while True:
            currency = random.choice(list(_CURRENCIES))
            await asyncio.gather(
                *(
                    _move_money(services, currency, accounts[currency])
                    for _ in range(random.randint(1, 4))
                )
            )
            await asyncio.sleep(random.expovariate(3))


async def _open_bank(services: Services) -> dict[str, list[str]]:
    async def post(service: str, path: str, key: str, **body: str) -> Any:
        headers = {"Idempotency-Key": key, "Prefer": "wait=60"}
        return await services.call(service, "POST", path, json=body, headers=headers)

    async def deposit(currency: str, credit: str, payments: int) -> None:
        decimals, typical = _CURRENCIES[currency]
        amount = format_amount(typical * payments, decimals)
        debit = _float(currency)
        await post("ledger", "/v1/transfers", credit, debit=debit, credit=credit, amount=amount)

    async def open_customer(number: int) -> list[str]:
        customer = await post(
            "customers", "/v1/customers", str(number), name=f"Demo customer {number}"
        )
        codes = []
        for currency in _CURRENCIES:
            path = f"/v1/customers/{customer['id']}/accounts"
            codes.append((await post("customers", path, currency, currency=currency))["code"])
            await deposit(currency, codes[-1], 20 + number)
        return codes

    for currency in _CURRENCIES:
        capital = f"equity.capital.{currency}"
        for code in (_float(currency), _fees(currency), capital):
            await post("ledger", "/v1/accounts", code, code=code)
        await deposit(currency, capital, 100)
    opened = await asyncio.gather(*map(open_customer, range(1, _CUSTOMERS + 1)))
    return {currency: [codes[at] for codes in opened] for at, currency in enumerate(_CURRENCIES)}


async def _move_money(services: Services, currency: str, accounts: list[str]) -> None:
    """Mostly payments, some too large to succeed, and now and then a deposit less a fee."""
    decimals, typical = _CURRENCIES[currency]
    units = 1 + int(typical * random.lognormvariate(0, 1.4))
    source, destination = random.sample(accounts, 2)
    body: dict[str, Any] = {"id": str(uuid4())}
    if random.random() < 0.95:
        body |= {
            "source": source,
            "destination": destination,
            "amount": format_amount(units, decimals),
        }
        await services.call("payments", "POST", "/v1/payments", json=body)
        return
    fee = typical // 100
    entries = [
        {"account": account, "direction": direction, "amount": format_amount(amount, decimals)}
        for account, direction, amount in (
            (_float(currency), "debit", units + fee),
            (destination, "credit", units),
            (_fees(currency), "credit", fee),
        )
    ]
    await services.call(
        "ledger", "POST", "/v1/journals", json=body | {"kind": "deposit", "entries": entries}
    )


def _float(currency: str) -> str:
    return f"asset.float.bank.{currency}"


def _fees(currency: str) -> str:
    return f"revenue.fee.deposit.{currency}"
