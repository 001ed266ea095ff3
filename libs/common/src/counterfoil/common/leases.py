"""Work that one process does at a time. Its epoch is checked inside each of its transactions."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from counterfoil.common.database import FAULTS, Connection, Pool, transaction

log = logging.getLogger(__name__)

# How long after its holder's last transaction or renewal a lease can be taken by another.
_TERM = "interval '5 seconds'"


class Superseded(Exception):
    """Another process has the lease now."""


@dataclass(frozen=True)
class Lease:
    pool: Pool
    name: str
    epoch: int

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """It renews the lease, and locks it, so a successor waits for this to end."""
        async with transaction(self.pool) as tx:
            if not await self._set(tx, f"clock_timestamp() + {_TERM}"):
                raise Superseded
            yield tx
            # Or a long transaction would use up the term, and lose the lease as it committed.
            await self._set(tx, f"clock_timestamp() + {_TERM}")

    async def renew(self) -> None:
        if not await self._set(self.pool, f"clock_timestamp() + {_TERM}"):
            raise Superseded

    async def give_up(self) -> None:
        await self._set(self.pool, "'-infinity'")

    async def _set(self, db: Pool | Connection, expiry: str) -> bool:
        update = (
            f"UPDATE lease SET expires_at = {expiry} WHERE name = $1 AND epoch = $2 RETURNING 1"
        )
        return bool(await db.fetch(update, self.name, self.epoch))


@asynccontextmanager
async def leased(pool: Pool, name: str) -> AsyncIterator[Lease | None]:
    """None while another process holds it. The block ends quietly if the lease is lost."""
    epoch = await pool.fetchval(
        f"""
        INSERT INTO lease AS held VALUES ($1, 1, clock_timestamp() + {_TERM})
        ON CONFLICT (name) DO UPDATE SET epoch = held.epoch + 1, expires_at = excluded.expires_at
        WHERE held.expires_at <= clock_timestamp()
        RETURNING epoch
        """,
        name,
    )
    if epoch is None:
        yield None
        return
    lease = Lease(pool, name, epoch)
    try:
        yield lease
    except Superseded:
        log.warning("another process has taken over", extra={"lease": name})
    finally:
        with suppress(*FAULTS):  # it runs out by itself
            await lease.give_up()
