"""Calls a rail until it gives a definite answer or the tries run out.

Each try is counted, and committed, before the call. So after any kill we know whether a copy may
have left, and a payment that may have left is never unwound without the other side's word.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from counterfoil.common.cancelling import rest
from counterfoil.common.database import Pool, surviving
from counterfoil.common.draining import to_its_end
from counterfoil.common.errors import Problem
from counterfoil.payments.payers.service import PayerNames
from counterfoil.payments.payments import moves, trail
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.rails import store, watchdog
from counterfoil.payments.rails.model import Instruction, Note, Parties, Rail, Report
from counterfoil.payments.rails.news import News
from counterfoil.payments.rails.store import Dispatch

log = logging.getLogger(__name__)

# It is not told of a retry that falls due, or of work from another process. So it also looks, less
# often the longer it has found nothing.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_ROUNDS_AT_ONCE = 4
_LONGEST_RETRY_AFTER = 86_400.0

_Call = Callable[[Sequence[Instruction]], Awaitable[Sequence[Report]]]


@dataclass(slots=True)
class _Try:
    instruction: Instruction
    number: int
    is_send: bool


@dataclass
class Dispatcher:
    name: str
    rail: Rail
    pool: Pool
    saga: Saga
    news: News

    async def run(self) -> None:
        """Several rounds may be out at once, so that one call that hangs does not stop the rest."""
        told, room = self.saga.calls[self.name], asyncio.Semaphore(_ROUNDS_AT_ONCE)
        pause = _SHORTEST_PAUSE
        async with asyncio.TaskGroup() as rounds:
            while True:
                await room.acquire()
                told.clear()
                claimed = None
                with surviving(f"the {self.name} rail"):
                    claimed = await self._claim()
                if claimed:
                    rounds.create_task(to_its_end(self._round(claimed, room)))
                    pause = _SHORTEST_PAUSE
                    continue
                room.release()
                if claimed is None:
                    await rest(pause, told)
                    pause = min(pause * 1.5, _LONGEST_PAUSE)

    async def _claim(self) -> list[_Try] | None:
        """None if there was nothing to do."""
        patience = self.rail.patience
        due = await store.due(self.pool, self.name, patience.batch)
        if unattended := [each for each in due if each.unattended]:
            await watchdog.resume(self.saga, unattended, self.news.actor)
        if spent := [each for each in due if each.tries >= len(patience.pauses)]:
            await self._park(spent)
        if len(spent) == len(due):
            return [] if due else None
        if self.rail.names_payer:
            due = await PayerNames(self.pool, self.saga).keep_named(due)
            if not due:
                return []
        # Read before the claim, so that as little as possible lies between it and the call.
        instructions = await self._instructions(due)
        claimed = await store.claim(self.pool, instructions, patience)
        return [
            _Try(replace(instructions[each.key], sends=each.sends), each.tries, send)
            for each, send in claimed
        ] or None

    async def _round(self, claimed: list[_Try], room: asyncio.Semaphore) -> None:
        # If this fails, whatever was claimed falls due again by itself.
        by_key = {each.instruction.key: each for each in claimed}
        with surviving(f"the {self.name} rail"):
            sent, asked = await asyncio.gather(
                self._call(self.rail.send, [t.instruction for t in claimed if t.is_send]),
                self._call(self.rail.ask, [t.instruction for t in claimed if not t.is_send]),
            )
            for report in sent:
                report.of_resend = report.of_resend or by_key[report.key].instruction.sends > 1
            if reports := [*sent, *asked]:
                await store.postpone(
                    self.pool, [self._wait(r, by_key[r.key].number) for r in reports]
                )
                await self._record(reports)
        room.release()

    def _wait(self, report: Report, tries: int) -> tuple[str, int, float]:
        asked_for = min(report.retry_after, _LONGEST_RETRY_AFTER)
        return report.key, tries, max(self.rail.patience.pauses[tries - 1], asked_for)

    async def _call(self, call: _Call, instructions: list[Instruction]) -> Sequence[Report]:
        if not instructions:
            return []
        try:
            async with asyncio.timeout(self.rail.patience.deadline):
                return await call(instructions)
        except Exception as error:
            # Only the type: its text may quote the message.
            note = Note(f"the call ended in {type(error).__name__}")
            log.warning("a call to a rail failed", extra={"rail": self.name, "cause": note.summary})
            return [Report(each.key, "unknown", note) for each in instructions]

    async def _record(self, reports: Sequence[Report]) -> None:
        """An answer that cannot be read, such as an impossible amount, is no answer."""
        try:
            await self.news.report(reports)
        except Problem as problem:
            if len(reports) == 1:
                note = Note(f"unreadable answer: {problem.detail}", reports[0].note.body)
                await self.news.report([Report(reports[0].key, "unknown", note)])
            else:
                for report in reports:
                    await self._record([report])

    async def _park(self, spent: list[Dispatch]) -> None:
        async with self.saga.work() as work:
            states = await work.lock([each.payment for each in spent])
            keys, tries = [each.key for each in spent], len(self.rail.patience.pauses)
            for id in await store.park(work.tx, keys, tries):
                states[id].mark().parked = True
                work.note(id, self.news.actor, Note(f"parked after {tries} tries"))
                work.drive(states[id])

    async def _instructions(self, due: list[Dispatch]) -> dict[str, Instruction]:
        ids = [each.payment for each in due]
        states = await payments.find(self.pool, ids)
        parties = await trail.parties_of(self.pool, ids)
        parents = [state.payment.parent for state in states.values() if state.payment.parent]
        originals = await store.keys_of(self.pool, parents) if parents else {}
        instructions = {}
        for each in due:
            payment = states[each.payment].payment
            amount, currency = moves.delivered(payment)
            instructions[each.key] = Instruction(
                key=each.key,
                action=each.action,
                reference=payment.reference,
                account=payment.destination if each.action == "charge" else payment.source,
                amount=amount,
                currency=currency,
                parties=parties.get(payment.id, Parties()),
                original=originals.get(payment.parent or ""),
                created_at=each.created_at,
                sends=each.sends,
                traceparent=states[each.payment].traceparent,
            )
        return instructions
