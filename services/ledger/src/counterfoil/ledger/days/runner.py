"""Turns the day, and runs the one that has ended. Any step may be killed, or done twice.

The day turns first, so that journals go on into the new one while the old one's interest is worked
out. The next turn waits until that is finished.
"""

import asyncio
import logging
from datetime import date

from counterfoil.common import restores
from counterfoil.common.bus import outbox
from counterfoil.common.cancelling import rest
from counterfoil.common.database import Pool, surviving
from counterfoil.common.leases import Lease, leased
from counterfoil.common.messages import topics
from counterfoil.common.messages.ledger import DAY_STARTED, DayStarted
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.accounts import availability
from counterfoil.ledger.books import read_books
from counterfoil.ledger.days import store, totals
from counterfoil.ledger.days.store import ONE_DAY
from counterfoil.ledger.interest.accruing import Interest

log = logging.getLogger(__name__)

_RETRY_SECONDS, _IDLE_SECONDS, _FOLD_SECONDS = 1, 5, 0.5


class Runner:
    def __init__(self, pool: Pool, settings: Settings, interest: Interest) -> None:
        self._pool = pool
        self._settings = settings
        self._interest = interest
        self.poke = asyncio.Event()

    async def run(self) -> None:
        while True:
            self.poke.clear()
            pause: float = _RETRY_SECONDS
            with surviving("the day's run"):
                left = await store.until_midnight(self._pool, self._settings)
                if not (await self.days_behind() or await self._interest.is_owed()):
                    pause = min(left, _IDLE_SECONDS)
                elif not await restores.open_since(self._pool):
                    await self._run(None)
            await rest(pause, self.poke)

    async def days_behind(self) -> int:
        return await store.days_behind(self._pool, self._settings)

    async def run_to(self, day: date) -> int:
        """Run again the days before this one that a restore lost. Gives how many."""
        began = (await store.read(self._pool)).date
        while (await store.read(self._pool)).date < day or await store.unfinished(self._pool):
            await self._run(day)
            await asyncio.sleep(0.05)  # another process may still hold the lease
        return max((day - began).days, 0)

    async def _run(self, to: date | None) -> None:
        async with leased(self._pool, "day") as lease:
            if lease:
                await self._interest.post(lease.renew)
            while lease and (
                ended := await store.unfinished(self._pool) or await self._turn(lease, to)
            ):
                await self._finish(lease, ended)

    async def _turn(self, lease: Lease, to: date | None) -> date | None:
        """The day that has ended, if one should."""
        if not ((await store.read(self._pool)).date < to if to else await self.days_behind()):
            return None
        async with lease.transaction() as tx:
            ended = (await store.hold_alone(tx)).date
            day, books = ended + ONE_DAY, await read_books(tx)
            await store.turn(tx, day)
            at = await store.begin(tx, day, self._settings)
            started = DayStarted(day, at, books.region, books.epoch, self._settings.reserve_ratio)
            event = DAY_STARTED.wrap(started, f"day:{day}", books.region, new_traceparent())
            await outbox.write(tx, topics.events("ledger"), [event])
        return ended

    async def _pay_accounts(self, lease: Lease, day: date) -> None:
        await self._interest.accrue(lease, day)
        await self._interest.post(lease.renew)

    async def _finish(self, lease: Lease, day: date) -> None:
        await availability.publish(self._pool)
        paying = asyncio.ensure_future(self._pay_accounts(lease, day))
        try:
            # A long run has its totals folded as it goes, on another core.
            while not (await asyncio.wait([paying], timeout=_FOLD_SECONDS))[0]:
                await totals.fold(self._pool)
            paying.result()
        finally:
            paying.cancel()
        # The reserve that is required follows from the day's deposits, with their interest.
        await totals.fold(self._pool, lease.renew)
        await self._interest.accrue_reserves(lease, day)
        await self._interest.post(lease.renew)
        async with lease.transaction() as tx:
            await store.finish(tx, day)
        log.info("finished a business day", extra={"day": day.isoformat()})
