"""The demo's products, its reserve, and a few savers who also borrow. The rates are made up."""

import asyncio
import random
from dataclasses import dataclass
from typing import Any, Literal

from counterfoil.client import AsyncClient, errors, id_for
from counterfoil.client.answers import CustomerAccount
from counterfoil.client.session import Request, Session
from counterfoil.common.money import format_amount

_PRODUCTS = {
    "savings": ("deposit", "0.015", "monthly"),
    "personal-loan": ("loan", "0.079", "monthly"),
    "base-rate": ("reserve", "0.04", "daily"),
}
_CURRENCIES = ("EUR", "GBP")
_RESERVE, _SAVED = "12000.00", "2000.00"
_LOANS = ("500.00", "750.00", "1000.00")


@dataclass
class Lending:
    client: AsyncClient
    session: Session

    async def run(self, accounts: dict[str, list[CustomerAccount]]) -> None:
        for code, (kind, rate, cycle) in _PRODUCTS.items():
            terms = {"code": code, "kind": kind, "annual_rate": rate, "cycle": cycle}
            await self._create("ledger", "/v1/products", f"product/{code}", terms)
        for currency in _CURRENCIES:
            await self._fund_reserve(currency)
        await asyncio.gather(
            *(
                self._borrow_and_repay(account, amount)
                for currency in _CURRENCIES
                for account, amount in zip(accounts[currency], _LOANS, strict=False)
            )
        )

    async def _fund_reserve(self, currency: str) -> None:
        reserve = f"asset.reserve.central.{currency}"
        opening = {"code": reserve, "product": "base-rate"}
        await self.session.call(Request("ledger", "POST", "/v1/accounts", opening), dict)
        capital, id = f"equity.capital.{currency}", id_for(f"demo/{reserve}")
        await self.client.journals.transfer(reserve, capital, _RESERVE, id=id)

    async def _borrow_and_repay(self, current: CustomerAccount, amount: str) -> None:
        savings = await self._open_savings(current)
        loan = await self._borrow(current, amount)
        while loan["status"] != "failed":
            part = format_amount(random.randint(1_00, 3_00), 2)
            repayment = await self.client.payments.pay(savings, loan["account"], part)
            if repayment.code == "exceeds_loan":
                return
            await asyncio.sleep(random.uniform(15, 45))

    async def _open_savings(self, current: CustomerAccount) -> str:
        where, currency = f"/v1/customers/{current.customer}/accounts", current.currency
        terms = {"currency": currency, "product": "savings"}
        code: str = (await self._create("customers", where, f"savings/{current.id}", terms))["code"]
        id = id_for(f"demo/deposit/{code}")
        await self.client.journals.transfer(f"asset.float.bank.{currency}", code, _SAVED, id=id)
        return code

    async def _borrow(self, current: CustomerAccount, amount: str) -> dict[str, Any]:
        where = f"/v1/customers/{current.customer}/loans"
        terms = {"destination": current.code, "amount": amount, "product": "personal-loan"}
        while True:
            try:
                return await self._create("customers", where, f"loan/{current.id}", terms)
            except errors.CounterfoilError as error:
                # The read model has yet to see the deposits.
                if error.code not in ("exceeds_headroom", "headroom_unknown"):
                    raise
            await asyncio.sleep(1)

    async def _create(
        self, service: Literal["ledger", "customers"], where: str, name: str, terms: dict[str, str]
    ) -> dict[str, Any]:
        body = {"id": id_for(f"demo/{name}"), **terms}
        return await self.session.create(service, where, body, dict, wait=60)
