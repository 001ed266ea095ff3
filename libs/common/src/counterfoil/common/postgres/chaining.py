"""Transactions that follow closely on each other. Each is begun by the commit of the last.

That saves a round trip and the pool's bookkeeping. The one that waits holds no lock and no
snapshot. Its `now()` is stale, so use `clock_timestamp()`.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from counterfoil.common.database import FAULTS, Connection, Pool

_KEPT_SECONDS = 0.05
# A backend reports what it has written only between transactions, and autovacuum goes by that.
_LONGEST_CHAIN_SECONDS = 2


class Chain:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # By connection, when its chain must end, and the timer that lets it go.
        self._waiting: dict[Any, tuple[float, asyncio.TimerHandle]] = {}
        self._returning: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """Never catch an SQL error inside this block: it would end normally, all rolled back."""
        if begun := bool(self._waiting):
            tx, (until, timer) = self._waiting.popitem()
            timer.cancel()
        else:
            tx, until = await self._pool.acquire(), time.monotonic() + _LONGEST_CHAIN_SECONDS
        try:
            if not begun:
                await tx.execute("BEGIN")
            yield tx
            await tx.execute("COMMIT AND CHAIN")
        except BaseException:
            await self._give_back(tx)
            raise
        if time.monotonic() < until:
            timer = asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._let_go, tx)
            self._waiting[tx] = until, timer
        else:
            self._let_go(tx)

    def _let_go(self, tx: Any) -> None:
        self._waiting.pop(tx, None)
        self._returning.add(task := asyncio.create_task(self._give_back(tx)))
        task.add_done_callback(self._returning.discard)

    async def _give_back(self, tx: Any) -> None:
        """The pool closes a connection that it cannot clean, so no fault here matters."""
        with suppress(*FAULTS):
            try:
                await tx.execute("ROLLBACK")
            finally:
                await self._pool.release(tx)
