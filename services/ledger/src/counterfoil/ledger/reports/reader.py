"""Brings the daily totals up to date, and reads a report from one snapshot of them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from counterfoil.common.database import Connection, Pool, snapshot
from counterfoil.common.errors import Problem
from counterfoil.common.fields import FIRST_DAY
from counterfoil.common.money import decimals_of
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.days import totals
from counterfoil.ledger.days.store import Calendar
from counterfoil.ledger.reports import rules, store
from counterfoil.ledger.reports.model import (
    CurrencyBooks,
    InterestMargin,
    Item,
    Report,
    ReservePosition,
    Total,
)

MAX_LINES = 100_000
MAX_MARGIN_DAYS = 3660
# More parts than a code can have.
WHOLE = 100


@dataclass(frozen=True, slots=True)
class Asked:
    first: date | None
    # The business day, if None.
    last: date | None
    currency: str | None
    # Two parts tell floats, reserves, deposits and FX positions from the rest.
    depth: int = 2
    accrued: bool = True


@dataclass(frozen=True, slots=True)
class _Reading:
    db: Connection
    first: date
    last: date
    days: Calendar
    decimals: dict[str, int]


class Reports:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # Folds take turns in the database. Waiting here, they hold no connection.
        self._folding = asyncio.Lock()

    async def by_currency(
        self, asked: Asked, rule: Callable[[CurrencyBooks], Item]
    ) -> Report[Item]:
        async with self._reading(asked) as reading:
            books = await _books(reading, asked)
        return _report(asked, reading, list(map(rule, books)))

    async def reserve(self, asked: Asked) -> Report[ReservePosition]:
        async with self._reading(asked) as reading:
            books = await _books(reading, asked)
            elsewhere = await store.reserves_elsewhere(reading.db, reading.last)
            ratio = await store.reserve_ratio(reading.db, reading.last)
        items = [rules.reserve(b, elsewhere.get(b.currency, 0), ratio) for b in books]
        return _report(asked, reading, items)

    async def margins(self, asked: Asked) -> Report[InterestMargin]:
        async with self._reading(asked) as reading:
            days = await store.finished_days(reading.db, reading.first, reading.last)
            if not days:
                return _report(asked, reading, [])
            if len(days) > MAX_MARGIN_DAYS:
                detail = f"from: this report covers at most {MAX_MARGIN_DAYS:,} business days"
                raise Problem("invalid_request", detail)
            rises = await store.deposits(reading.db, days[0], days[-1], asked.currency)
            interest = await store.interest(reading.db, days[0], days[-1], asked.currency)
        deposits, items = Counter[str](), []
        # Business days follow each other with no gap.
        for day in days:
            deposits.update(rises[day])
            for currency in sorted(deposits.keys() | interest[day].keys()):
                earned, decimals = interest[day].get(currency, {}), reading.decimals[currency]
                items.append(rules.margin(day, currency, decimals, deposits[currency], earned))
        return _report(asked, reading, items)

    @asynccontextmanager
    async def _reading(self, asked: Asked) -> AsyncIterator[_Reading]:
        # Before the fold, so that a report which says that it is closed has all of its journals.
        days = await calendar.read(self._pool)
        first, last = asked.first or FIRST_DAY, asked.last or days.date
        if first > last:
            raise Problem("invalid_request", f"from: must not be after the last day, {last}")
        async with self._folding:
            await totals.fold(self._pool)
        async with snapshot(self._pool) as db:
            await db.execute("SET LOCAL enable_seqscan = on")
            decimals = await store.decimals(db)
            if asked.currency:
                decimals_of(asked.currency, decimals)
            yield _Reading(db, first, last, days, decimals)


async def _books(reading: _Reading, asked: Asked) -> list[CurrencyBooks]:
    wanted = reading.first, reading.last, asked.currency
    rows = await store.totals(reading.db, *wanted, asked.depth, MAX_LINES + 1)
    if len(rows) > MAX_LINES:
        detail = f"a report has at most {MAX_LINES:,} lines; give a currency, or a lower depth"
        raise Problem("too_large", detail)
    found: dict[str, list[Total]] = {}
    for currency, heading, net, overdrawn in rows:
        found.setdefault(currency, []).append(Total(heading, "posted", net, overdrawn))
    if asked.accrued:
        for kind, currency, before, after in await store.accrued(reading.db, *wanted):
            if pair := rules.accrued(kind, currency, before, after):
                found.setdefault(currency, []).extend(pair)
    for its in found.values():
        its.sort(key=attrgetter("heading"))
    return [
        CurrencyBooks(currency, reading.decimals[currency], its, asked.depth)
        for currency, its in sorted(found.items())
    ]


def _report(asked: Asked, reading: _Reading, items: list[Item]) -> Report[Item]:
    closed_through = reading.days.closed_through
    closed = closed_through is not None and reading.last <= closed_through
    return Report(asked.first, reading.last, reading.days.finished_through, closed, items)
