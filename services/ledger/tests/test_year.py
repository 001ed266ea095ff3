"""A leap year with kills in the day's run, against a calculation that shares no code with it.

`make year` runs more seeds, and each kill is then a SIGKILL.
"""

import os
from contextlib import suppress
from datetime import date, timedelta
from fractions import Fraction
from itertools import product
from random import Random

import httpx
import pytest

from support import oracle
from support.basics import ok
from support.books import Books
from support.days import Days, faults
from support.interrupting import STEPS, expire_lease, held_up, ledger_process

FIRST = date(date.today().year // 4 * 4 + 4, 1, 1)  # noqa: DTZ011
LAST = date(FIRST.year, 12, 31)
SEEDS = int(os.environ.get("YEAR_SEEDS", "1"))
CODES = {"deposit": "liability.customer", "loan": "asset.loan", "reserve": "asset.reserve"}
CYCLES = ("daily", "monthly", "annual")


class Year:
    """Does each thing to the ledger, and notes it for the oracle."""

    def __init__(self, days, seed):
        self.days, self.random, self.today = days, Random(seed), FIRST
        self.products, self.accounts = {}, {}
        self.terms = [
            *product(("deposit", "loan"), CYCLES, (365, 360)),
            ("reserve", CYCLES[(seed + 1) % 3], (365, 360)[seed % 2]),
        ]

    async def begin(self):
        await self.days.books.open("float", floor=None)
        for kind, cycle, year in self.terms:
            name, rate = f"{kind}_{cycle}_{year}", self._any_rate()
            await self.days.product(name, kind, rate, cycle, day_count=f"actual/{year}")
            self.products[name] = oracle.Product(kind, cycle, year, [(FIRST, rate)])
            await self._open(name)

    async def act(self):
        random = self.random
        if random.random() < 0.1:
            await self._open(random.choice(list(self.products)[:-1]))
        if random.random() < 0.5:
            name, rate = random.choice(list(self.products)), self._any_rate()
            starts = self.today + timedelta(random.choice((0, 0, 1, 20)))
            ok(await self.days.rate(name, rate, starts))
            self.products[name].rates.append((starts, rate))
        for code in random.sample(list(self.accounts), 3):
            shift = random.choice((0, 0, 0, -1, 1, -random.randint(2, 120), random.randint(2, 40)))
            await self._move(code, random.choice((1, 1, -1)) * random.randint(1, 10**7), shift)

    async def check(self):
        last = self.today - timedelta(1)
        for code, (paid, owed) in oracle.expected(self.accounts, Fraction(15, 100), last).items():
            accrual, account = await self.days.accrual(code), await self.days.books.account(code)
            found = account["posted"], accrual["posted"], accrual["accrued_exactly"]
            balance = self.accounts[code].principal(date.max) + paid
            assert [Fraction(each) * 100 for each in found] == [balance, paid, owed], code
            assert paid or owed, code

    async def _open(self, name):
        terms = self.products[name]
        code = f"{CODES[terms.kind]}.n{len(self.accounts)}.EUR"
        await self.days.books.open(code, product=name, floor=None)
        self.accounts[code] = oracle.Account(terms, self.today)
        await self._move(code, self.random.randint(2 * 10**7, 3 * 10**7), 0)

    async def _move(self, code, cents, shift):
        effective = self.today + timedelta(shift)
        sides = (code, "float") if code.startswith("asset") == (cents > 0) else ("float", code)
        dated = {"effective_date": str(effective)} if shift else {}
        amount = "{}.{:02}".format(*divmod(abs(cents), 100))
        ok(await self.days.books.transfer(*sides, amount, **dated))
        self.accounts[code].moves.append((self.today, effective, cents))

    def _any_rate(self):
        return f"0.{self.random.randint(10**10, 2 * 10**11):012}"


async def interrupt(database, ledger, advancing, step, sigkill):
    async with held_up(database, STEPS[step], advancing) as (asked, backends):
        if sigkill:
            ledger.kill()
        else:
            cut = "SELECT pg_terminate_backend(pid, 5000) FROM unnest($1::int[]) pid"
            await database.sql("ledger", cut, backends)
    with suppress(httpx.TransportError):
        await asked
    if sigkill:
        await expire_lease(database)
        await ledger.start()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(SEEDS))
async def test_a_year_with_kills_is_right_to_the_fraction_of_a_cent(database, seed):
    async with ledger_process(database) as ledger:
        days = Days(Books(ledger.http))
        await days.begin_on(database, FIRST)
        year = Year(days, seed)
        await year.begin()
        calendar = oracle.each_day(FIRST, LAST)
        month_ends = [day for day in calendar[:-1] if (day + timedelta(1)).day == 1]
        kills = dict(zip(year.random.sample(month_ends, len(STEPS)), STEPS, strict=True))
        kills[LAST] = "posted"
        for day in sorted({*year.random.sample(calendar, 70), *kills}):
            year.today = day
            await days.advance_to(year.today)
            await year.act()
            if step := kills.get(year.today):
                year.today += timedelta(1)
                sigkill = SEEDS > 1 or step in ("accruing", "posting", "posted")
                await interrupt(database, ledger, days.advance_to(year.today), step, sigkill)
                await days.advance_to(year.today)
        await year.check()
    assert await faults(database) == []
