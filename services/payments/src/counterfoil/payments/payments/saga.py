"""Drives payments: on the ledger's answers, and when one is due."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain

from msgspec.json import encode

from counterfoil.common.bus import outbox
from counterfoil.common.database import Pool, transaction
from counterfoil.common.directory import Directory
from counterfoil.common.http.waiting import Waiters
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.payments import Payment
from counterfoil.common.references import Allocator, reference
from counterfoil.common.settings import Settings
from counterfoil.payments.payments import counting, engine, returns, schedule, settlement, store
from counterfoil.payments.payments.model import Answer
from counterfoil.payments.payments.work import Work, event
from counterfoil.payments.restores import progress

log = logging.getLogger(__name__)

_SWEPT_AT_ONCE = 1000


class Saga:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._region = settings.region
        self._directory = Directory(settings)
        self._prefix = settings.reference_prefix
        self._allocator = Allocator(pool, "payment")
        self._spare: deque[int] = deque()
        self._opened: set[str] = set()
        self._has_caught_up = False
        self.waiters: Waiters[Payment] = Waiters(partial(store.ended, pool))
        # By rail, set when this process has given it something to send.
        self.calls: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    @asynccontextmanager
    async def work(self, may_begin: int = 0) -> AsyncIterator[Work]:
        """A transaction. References cannot be allocated inside it, so say how many it may need."""
        numbers = deque(self._spare.popleft() for _ in range(min(may_begin, len(self._spare))))
        if may_begin > len(numbers):
            numbers += await self._allocator.take(may_begin - len(numbers))
        try:
            async with transaction(self._pool) as tx:
                work = Work(tx, self._region, self._references(numbers), self._opened)
                yield work
                await work.save()
        finally:
            self._spare.extendleft(reversed(numbers))
        self.waiters.announce({p.id: p for p in work.announced if p.status != "pending"})
        counting.count(work.announced, work.now)
        for rail in work.rails:
            self.calls[rail].set()

    async def advance(self, answers: Sequence[Answer], thawed: Collection[str]) -> None:
        """`thawed` are the accounts that have become able to take money.

        Rows that a restore left behind ignore both. `recover` has them ask again.
        """
        # A service is restarted for a restore, so it need not go on asking.
        self._has_caught_up = self._has_caught_up or not await progress.is_behind(self._pool)
        if not self._has_caught_up:
            return
        woken = await store.waiting_on(self._pool, thawed) if thawed else []
        if not answers and not woken:
            return
        async with self.work() as work:
            states = await work.lock({*chain((answer.payment for answer in answers), woken)})
            for answer in answers:
                state = states.get(answer.payment)
                # A repeated answer finds its step ended.
                if state and (step := engine.pending_step(state)) and step.id == answer.step:
                    state.traceparent = answer.traceparent or state.traceparent
                    engine.end_step(state, answer.status, work.now, answer.code, answer.detail)
                    work.drive(state)
            waiting = [s for s in states.values() if s.waits_on in thawed] if thawed else []
            for state in sorted(waiting, key=returns.retry_order):
                if engine.try_again(state, singled_out=False):
                    work.drive(state)

    async def sweep(self, pool: Pool) -> None:
        """Begin the scheduled payments that are due, and ask again where Kafka lost a message."""
        due = _SWEPT_AT_ONCE
        while due == _SWEPT_AT_ONCE:
            async with self.work() as work:
                # While the relay is behind, the first copies have not even left.
                if await outbox.is_behind(work.tx, 1):
                    return
                states = await store.lock_due(work.tx, work.now, _SWEPT_AT_ONCE)
                unanswered = sum(
                    bool(s.payment.steps) and not settlement.is_waiting(s.payment) for s in states
                )
                work.adopt(states)
                await schedule.drive_due(work, states, self._directory)
            due = len(states)
            if unanswered:
                log.warning("sent unanswered commands again", extra={"count": unanswered})

    def _references(self, numbers: deque[int]) -> Iterator[str]:
        while numbers:
            yield reference("PAY", self._prefix, numbers.popleft())


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    before = None
    while payments := await store.page(pool, {}, before, 1000):
        yield [event(payment, traceparent, encode(payment)) for payment in payments]
        before = (payments[-1].created_at, payments[-1].id)
