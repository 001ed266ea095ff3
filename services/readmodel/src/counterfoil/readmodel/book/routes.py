import asyncio
import time
from typing import Annotated

from fastapi import Query
from pydantic import Field

from counterfoil.common.bus import dead_letters
from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool, snapshot
from counterfoil.common.errors import Problem
from counterfoil.common.http.api import Api
from counterfoil.common.http.paging import QueryModel
from counterfoil.common.http.problems import found
from counterfoil.common.money import Currency
from counterfoil.common.regions import RegionName, home_of
from counterfoil.common.settings import Settings
from counterfoil.readmodel import freshness, parts
from counterfoil.readmodel.book import rules, store
from counterfoil.readmodel.book.model import AccountBalance, Book, Headroom

_PATIENCE = 5


class BookQuery(QueryModel):
    region: RegionName | None = None


class BalanceQuery(BookQuery):
    min_version: Annotated[int, Field(ge=0)] | None = None


def add_routes(api: Api, pool: Pool, settings: Settings) -> None:
    ratio, naming = settings.reserve_ratio, settings.naming

    def known_as(region: str | None) -> str:
        if region in (None, settings.region):
            return ""
        return found(region if region in naming.peers else None, f"region {region}")

    @api.read("/v1/book")
    async def get_book(query: Annotated[BookQuery, Query()]) -> Book:
        """The whole bank's totals, or one region's."""
        regions = [known_as(query.region)] if query.region else ["", *naming.peers]
        async with snapshot(pool) as connection:
            ids = await parts.live(connection)
            among = {region: ids[region] for region in regions}
            book = await store.book(
                connection, ratio, among, () if query.region else settings.regions
            )
            book.regions = await freshness.by_region(connection, naming)
        return book

    # The customers service asks with the token of whoever is opening a loan.
    @api.read("/v1/headroom/{currency}", "readmodel:read or customers:write")
    async def get_headroom(currency: Currency) -> Headroom:
        """What may still be lent. Loans approved since `as_of` may not be in it."""
        async with snapshot(pool) as connection:
            ids = await parts.live(connection)
            own, *peers = [
                await store.book(connection, ratio, {region: ids[region]})
                for region in ("", *naming.peers)
            ]
        return rules.headroom(own, peers, currency, ratio)

    @api.read("/v1/balances/{code}")
    async def get_balance(
        code: AccountCode, query: Annotated[BalanceQuery, Query()]
    ) -> AccountBalance:
        """To see your own write, pass its version. That waits up to 5 s.

        It then answers 503 if the read model is behind, or else 404: there is no such version.
        `region` is by default the one that numbered the account, or else this one.
        """
        region = known_as(query.region or home_of(code, settings.regions))
        balance = await store.balance(pool, code, region)
        began = time.monotonic()
        while query.min_version is not None and (
            not balance or balance.version < query.min_version
        ):
            waited = time.monotonic() - began
            if waited > _PATIENCE:
                raise await _not_reached(pool, code, region, waited)
            await asyncio.sleep(0.005 + waited / 10)
            balance = await store.balance(pool, code, region)
        return found(balance, f"balance for {code}")


async def _not_reached(pool: Pool, code: str, region: str, waited: float) -> Problem:
    lag_ms = (await freshness.read(pool, [region])).lag_ms
    # Half of the wait is left for the difference between the databases' clocks.
    is_current = lag_ms is not None and lag_ms < waited * 1000 / 2
    if is_current and not await dead_letters.page(pool, "parked", None, 1):
        return Problem("not_found", f"{code} had no such version when this was asked")
    return Problem("not_settled", f"{code} has not reached that version here yet")
