"""Works out interest and posts it.

Deciding and posting are apart. One transaction moves an accrual on and notes what has fallen due.
The journal then goes through the ordinary writer, under an id that follows from that note, so it
is posted once however often it is tried.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import date
from fractions import Fraction

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import or_raise
from counterfoil.common.ids import fingerprint
from counterfoil.common.leases import Lease
from counterfoil.common.messages.commands import OpenAccount
from counterfoil.common.messages.ledger import Refusal
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.days import totals
from counterfoil.ledger.days.store import ONE_DAY
from counterfoil.ledger.interest import products, rules, store
from counterfoil.ledger.interest.model import Due, Product
from counterfoil.ledger.interest.rules import PARTS, Terms
from counterfoil.ledger.interest.store import Change, Earner, Span
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Posting, movement
from counterfoil.ledger.writing.writer import Writer

ACCRUED_AT_ONCE = 20_000
POSTED_AT_ONCE = 2000
_RESTATED_AT_ONCE = 100


class Interest:
    def __init__(self, pool: Pool, accounts: AccountWriter, writer: Writer) -> None:
        self._pool = pool
        self._accounts = accounts
        self._writer = writer

    async def accrue(self, lease: Lease, day: date) -> None:
        known, after = await products.find(self._pool), 0
        while known:
            async with lease.transaction() as tx:
                await store.take_turn(tx)
                if not (span := await store.next_span(tx, after, ACCRUED_AT_ONCE)):
                    return
                await _accrue(tx, span, day, known)
            after = span[1]

    async def accrue_reserves(self, lease: Lease, day: date) -> None:
        """There is one a currency, so each is worked out afresh from its first day."""
        async with lease.transaction() as tx:
            await store.take_turn(tx)
            for reserve in await store.advance_reserves(tx, day):
                if reserve.ended:
                    await store.change(tx, [_written_off(reserve, day)])
                else:
                    await _accrue_reserve(tx, reserve)

    async def pay_accrued(self, codes: Collection[str]) -> None:
        """Post these accounts' interest before their cycles end. Only recovery has a use for it."""
        async with transaction(self._pool) as tx:
            await store.take_turn(tx)
            today, known = (await calendar.hold(tx)).date, await products.find(tx)
            query = "SELECT id FROM account JOIN accrual ON account = id WHERE code = ANY($1)"
            for (account,) in await tx.fetch(query, list(codes)):
                await _accrue(tx, (account, account), today - ONE_DAY, known)
                await store.earn(tx, (account, account), today - ONE_DAY, {}, list(known), today)
        await self.post()

    async def is_owed(self) -> bool:
        return bool(await store.dues(self._pool, 0, 1))

    async def post(self, between_batches: Callable[[], Awaitable[None]] | None = None) -> None:
        """The next batch is made, and the last one forgotten, while the writer has this one."""
        batch, posted = await self._postings(0), list[int]()
        while batch:
            posted, batch, _ = await asyncio.gather(
                self._post(batch),
                self._postings(max(batch)),
                store.forget(self._pool, posted),
            )
            if between_batches:
                await between_batches()
        if posted:
            await store.forget(self._pool, posted)

    async def _postings(self, after: int) -> dict[int, Posting]:
        """By the number of what is due."""
        if not (dues := await store.dues(self._pool, after, POSTED_AT_ONCE)):
            return {}
        origin = Origin("ledger", new_traceparent(), rules.OWNER)
        known = await products.find(self._pool, {due.product for due in dues})
        others = [rules.counterpart(due.account, known[due.product].kind) for due in dues]
        # One that somebody has opened on other terms comes back as a conflict, and will do.
        await self._accounts.open([(OpenAccount(code=code), origin) for code in set(others)])
        return {d.number: _posting(d, other, origin) for d, other in zip(dues, others, strict=True)}

    async def _post(self, batch: dict[int, Posting]) -> list[int]:
        """The numbers of those that were posted."""
        outcomes = await self._writer.post(list(batch.values()))
        posted = []
        for number, outcome in zip(batch, outcomes, strict=True):
            if isinstance(or_raise(outcome).result, Refusal):
                async with transaction(self._pool) as tx:
                    await store.take_turn(tx)
                    await store.take_back(tx, number)
            else:
                posted.append(number)
        return posted


async def _accrue(tx: Connection, span: Span, day: date, known: Mapping[str, Product]) -> None:
    """It does nothing more to an account that has had this day already."""
    terms = {code: Terms(product) for code, product in known.items()}
    unusual = await store.absorb(tx, span)
    if ended := [_written_off(each, each.day + ONE_DAY) for each in unusual if each.ended]:
        await store.change(tx, ended)
    backdated = [each for each in unusual if not each.ended]
    for start in range(0, len(backdated), _RESTATED_AT_ONCE):
        await _restate(tx, backdated[start : start + _RESTATED_AT_ONCE], terms)
    parts = {code: each.on(day)[0] for code, each in terms.items()}
    ending = [code for code, each in terms.items() if each.on(day)[1]]
    await store.earn(tx, span, day, parts, ending, day)


def _written_off(closed: Earner, day: date) -> Change:
    """What is left when an account closes is less than one minor unit."""
    return Change(closed.account, day, "interest_adjustment", 0, 0, -closed.accrued)


async def _accrue_reserve(tx: Connection, reserve: Earner) -> None:
    terms = Terms((await products.find(tx, [reserve.product]))[reserve.product])
    moved, required = await store.reserve_movements(tx, reserve), await _required(tx, reserve)
    account, day = reserve.account, reserve.day
    (was_posted, was_accrued, _), (posted, _, earned) = (
        rules.replay(moved, reserve.since, through, terms, required.__getitem__)
        for through in (day - ONE_DAY, day)
    )
    units = was_posted - reserve.posted
    if (restated := units * PARTS + was_accrued - reserve.accrued) or units:
        await store.change(tx, [Change(account, day, "interest_adjustment", units, 0, restated)])
    await store.change(tx, [Change(account, day, "interest", posted - was_posted, earned, 0)])


async def _restate(tx: Connection, earners: list[Earner], terms: Mapping[str, Terms]) -> None:
    """Put each account where it would be had its backdated entries come on time."""
    movements, changes = await store.movements(tx, earners), []
    for each in earners:
        before = movements[each.account, False]
        after = Counter(before)
        after.update(movements[each.account, True])
        (was_posted, was_accrued, _), (posted, accrued, _) = (
            rules.replay(moved, each.since, each.day, terms[each.product])
            for moved in (before, after)
        )
        units = posted - was_posted
        restated = units * PARTS + accrued - was_accrued
        day = each.day + ONE_DAY
        changes.append(Change(each.account, day, "interest_adjustment", units, 0, restated))
    await store.change(tx, changes)


async def _required(tx: Connection, reserve: Earner) -> dict[date, Fraction]:
    """By day, the part of the reserve that the closing deposits require."""
    deposits = await totals.reserve_bases(tx, reserve.currency, reserve.since)
    ratios = await calendar.reserve_ratios(tx, reserve.since)
    return {day: ratios[day] * deposits[day] for day in rules.days(reserve.since, reserve.day)}


def _posting(due: Due, other: str, origin: Origin) -> Posting:
    lines = movement(due.account, other, due.amount)
    id = rules.journal_id(due.account, due.number)
    return Posting(id, fingerprint("interest", id), origin, None, lines, (), due.kind, due.day, {})
