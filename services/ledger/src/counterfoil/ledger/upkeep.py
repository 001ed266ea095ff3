"""Keeps up the caches that make reads quick: snapshots, daily totals and search summaries.

No answer depends on it, so it sleeps until there is work, and keeps out of a burst's way.
"""

import asyncio
import time

from counterfoil.common.database import Pool, surviving
from counterfoil.ledger.days import totals
from counterfoil.ledger.history import snapshots
from counterfoil.ledger.history.snapshots import BLOCK
from counterfoil.ledger.journals import blocks
from counterfoil.ledger.writing.model import Writes

_WORTH_DOING = 500
_BURST_A_SECOND = 1000
# A burst is over after this long, and one that goes on is given way to for no longer than this.
_LULL_SECONDS, _PATIENCE_SECONDS = 1, 60


class Upkeep:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._due = asyncio.Event()
        self._journals = 0
        # Accounts that have filled a block. What a restart forgets, a read notices.
        self._behind: set[int] = set()
        # When the writes so far would be over, had they come at the rate of a burst.
        self._busy_until = 0.0
        self._patient_until = 0.0

    def note(self, writes: Writes) -> None:
        self._behind.update([row[2] for row in writes.entries if not row[3] % BLOCK])
        self._behind.update(
            r.after.account.id for r in writes.changes if not r.after.version % BLOCK
        )
        self._journals += len(writes.journals)
        now = time.monotonic()
        busy = max(self._busy_until - now, 0) + len(writes.events) / _BURST_A_SECOND
        self._busy_until = now + min(busy, _LULL_SECONDS)
        if self._behind or self._journals >= _WORTH_DOING:
            self._due.set()

    def want_snapshots(self, account: int) -> None:
        self._behind.add(account)
        self._due.set()

    async def run(self) -> None:
        with surviving("upkeep"):
            self._journals += await totals.unfolded(self._pool)
        while True:
            self._patient_until = time.monotonic() + _PATIENCE_SECONDS
            with surviving("upkeep"):
                await self._catch_up()
            await self._due.wait()
            self._due.clear()

    async def _catch_up(self) -> None:
        await self._give_way()
        behind, self._behind = self._behind, set()
        for account in behind:
            await snapshots.extend(self._pool, account, self._give_way)
        if self._journals >= _WORTH_DOING:
            self._journals = 0
            await totals.fold(self._pool, self._give_way)
            await blocks.extend(self._pool, self._give_way)

    async def _give_way(self) -> None:
        # A few writes that happen to come together are no burst.
        while (wait := min(self._busy_until, self._patient_until) - time.monotonic()) > 0.1:
            await asyncio.sleep(wait)
