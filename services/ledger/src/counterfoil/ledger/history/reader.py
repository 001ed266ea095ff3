"""Answers questions about an account's past, and asks for the snapshots that it finds missing."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from counterfoil.common.database import Connection, Pool, snapshot
from counterfoil.common.errors import Problem
from counterfoil.common.fields import FIRST_DAY, LAST_DAY
from counterfoil.common.http.problems import found
from counterfoil.common.money import format_balances, format_optional
from counterfoil.ledger.accounts.model import Account
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.history import store
from counterfoil.ledger.history.model import AccountEntry, Past, Period, Place
from counterfoil.ledger.history.snapshots import BLOCK

_ENTRIES_A_STEP = 2000


class Reader:
    def __init__(self, pool: Pool, want_snapshots: Callable[[int], None], zone: ZoneInfo) -> None:
        self._pool = pool
        self.zone = zone
        self._want_snapshots = want_snapshots

    async def account(self, now: Account, on: date | None, known_at: datetime | None) -> Account:
        """Only entries have an effective date. The rest is as recorded when that day ended."""
        async with snapshot(self._pool) as connection:
            past = await self._past(connection, now.code, known_at, now.version)
            day_end = await calendar.end_of(connection, on, self.zone) if on else None
            then = await store.state(connection, past, min(filter(None, (day_end, known_at))))
            balance = await store.balance_on(connection, past, on) if on else then["balance"]
            # A balance on a date has no entries in it that are dated later.
            deferred = (
                await store.deferred(connection, past, known_at) if known_at and not on else 0
            )
        posted, held, available = format_balances(balance, then["held"], past.decimals, deferred)
        floor = format_optional(then["floor"], past.decimals)
        return replace(
            now,
            posted=posted,
            held=held,
            available=available,
            version=past.version,
            floor=floor,
            status=then["status"],
        )

    async def period(
        self,
        code: str,
        days: tuple[date | None, date | None],
        known_at: datetime | None,
        version: int | None,
    ) -> Period:
        first, last = days[0] or FIRST_DAY, days[1] or LAST_DAY
        if first > last:
            raise Problem("invalid_request", "from is later than to")
        async with snapshot(self._pool) as connection:
            past = await self._past(connection, code, known_at, version)
            opening = await store.balance_on(connection, past, first - timedelta(days=1))
            return Period(
                past, first, last, opening, await store.balance_on(connection, past, last)
            )

    async def entries(
        self, period: Period, after: Place | None, limit: int, newest_first: bool = False
    ) -> list[AccountEntry]:
        async with snapshot(self._pool) as connection:
            past = await self._past(connection, period.past.code, None, period.past.version)
            period = replace(period, past=past)
            return await store.by_date(connection, period, after, limit, newest_first)

    async def every_entry(self, period: Period) -> AsyncIterator[list[AccountEntry]]:
        """A step at a time, holding no connection while a slow caller reads."""
        after = None
        while entries := await self.entries(period, after, _ENTRIES_A_STEP):
            yield entries
            after = place_of(entries[-1])

    async def _past(
        self, connection: Connection, code: str, known_at: datetime | None, version: int | None
    ) -> Past:
        past = found(await store.past(connection, code, known_at, version), f"account {code}")
        if past.blocks < past.version // BLOCK:
            self._want_snapshots(past.id)
        return past


def place_of(entry: AccountEntry) -> Place:
    return entry.effective_date, entry.version, entry.balance
