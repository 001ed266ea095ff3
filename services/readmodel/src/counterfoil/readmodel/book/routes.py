import asyncio
import time
from typing import Annotated

from fastapi import Query
from pydantic import Field

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool, snapshot
from counterfoil.common.errors import Problem
from counterfoil.common.http.api import Api
from counterfoil.common.http.paging import QueryModel
from counterfoil.common.http.problems import found
from counterfoil.common.money import Currency
from counterfoil.readmodel.book import rules, store
from counterfoil.readmodel.book.model import AccountBalance, Book, Headroom

_PATIENCE = 5


class BalanceQuery(QueryModel):
    min_version: Annotated[int, Field(ge=0)] | None = None


def add_routes(api: Api, pool: Pool, reserve_ratio: str) -> None:
    @api.read("/v1/book")
    async def get_book() -> Book:
        """The whole bank's totals."""
        async with snapshot(pool) as connection:
            return await store.book(connection, reserve_ratio)

    # The customers service asks with the token of whoever is opening a loan.
    @api.read("/v1/headroom/{currency}", "readmodel:read or customers:write")
    async def get_headroom(currency: Currency) -> Headroom:
        """What may still be lent. Loans approved since `as_of` may not be in it."""
        return rules.headroom(await get_book(), currency, reserve_ratio)

    @api.read("/v1/balances/{code}")
    async def get_balance(
        code: AccountCode, query: Annotated[BalanceQuery, Query()]
    ) -> AccountBalance:
        """To see your own write, pass its version. That waits up to 5 s, then answers 503."""
        balance = await store.balance(pool, code)
        began = time.monotonic()
        while query.min_version is not None and (
            not balance or balance.version < query.min_version
        ):
            waited = time.monotonic() - began
            if waited > _PATIENCE:
                raise Problem("not_settled", f"{code} has not reached that version here yet")
            await asyncio.sleep(0.005 + waited / 10)
            balance = await store.balance(pool, code)
        return found(balance, f"balance for {code}")
