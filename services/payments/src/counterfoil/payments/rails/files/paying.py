"""Begins the payments of stored files: files in the order that they came, and lines in order.

A line's payment has an id that follows from its file and place, so beginning a chunk again after a
kill, or in two replicas at once, pays nothing twice. Replicas take turns only to save the work.
"""

import asyncio
from functools import partial

from counterfoil.common.cancelling import rest
from counterfoil.common.database import Pool, surviving, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.http.waiting import Waiters
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.rails.files import chunks, events, legacy, rules, store
from counterfoil.payments.rails.files.model import Begun, File, Work

# No further chunk is begun while this many lines await the ledger.
MOST_IN_FLIGHT = 5000

_IDLE_SECONDS, _BUSY_SECONDS, _SHORTEST_PAUSE = 1.0, 0.1, 0.005


class Payer:
    def __init__(self, pool: Pool, intake: Intake) -> None:
        self._pool = pool
        self._intake = intake
        self._woken = asyncio.Event()
        self._legacy_checked = False
        self.waiters: Waiters[File] = Waiters(partial(store.ended, pool))

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            pause = _IDLE_SECONDS
            with surviving("paying a file"):
                pause = await self._step()
            if pause:
                await rest(pause, self._woken)

    async def _step(self) -> float:
        """Do what there is to do, and give the seconds to wait before looking again."""
        if not self._legacy_checked:
            await legacy.index_unfinished(self._pool)
            self._legacy_checked = True
        paying, until_due = await chunks.backlog(self._pool)
        until_due = _IDLE_SECONDS if until_due is None else until_due
        if paying or until_due <= 0:
            async with transaction(self._pool) as turn:
                if not await chunks.take_turn(turn):
                    return _BUSY_SECONDS
                if until_due <= 0:
                    await chunks.count_outcomes(self._pool)
                if ids := await chunks.end_files(self._pool):
                    self.waiters.announce(await store.ended(self._pool, ids))
                if work := await chunks.next_work(self._pool, MOST_IN_FLIGHT):
                    await self._record(work, await self._begin(work))
                    return 0
        return min(max(until_due, _SHORTEST_PAUSE), _IDLE_SECONDS)

    async def _begin(self, work: Work) -> Begun:
        metadata = {"file": work.file}
        ids = [rules.payment_id(work.file, work.first + at) for at in range(len(work.lines))]
        asked = [rules.request(*line, work.rail, work.received_at, metadata) for line in work.lines]
        begun = Begun(ids, [request.execute_at is not None for request in asked])
        begun.refusals = await self._still_refused(work)
        wanted = [at for at in range(len(ids)) if work.first + at not in begun.refusals]
        requests = [(ids[at], asked[at]) for at in wanted]
        results = await self._intake.accept(work.sender, work.traceparent, requests)
        for at, result in zip(wanted, results, strict=True):
            if isinstance(result, Problem):
                begun.refusals[work.first + at] = result.code, result.detail
                continue
            begun.made_at.append(result.payment.created_at)
            if not begun.scheduled[at]:
                begun.in_flight = ids[at]
        return begun

    async def _still_refused(self, work: Work) -> dict[int, tuple[str, str]]:
        """A line that was ruled out may already have its payment, if a kill came in between."""
        ids = {rules.payment_id(work.file, number): number for number in work.refusals}
        made = await payments.find(self._pool, ids) if ids else {}
        return {number: work.refusals[number] for id, number in ids.items() if id not in made}

    async def _record(self, work: Work, begun: Begun) -> None:
        # The sender may send a failed line again in another file, so a restore must not forget it.
        async with transaction(self._pool) as tx:
            await chunks.mark_begun(tx, work.file, work.first, begun)
            if begun.refusals:
                await events.lines_refused(tx, work, begun.refusals)
