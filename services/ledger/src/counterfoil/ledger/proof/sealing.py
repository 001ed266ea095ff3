"""Extends the chain, off the write path, to the settled horizon."""

import asyncio
import time

from counterfoil.common.database import Pool, planned_afresh
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger import horizon
from counterfoil.ledger.proof import store
from counterfoil.ledger.proof.model import link

_NUMBERS_A_SEAL = 5000
_HASHED_TOGETHER = 2
_BURST_A_SECOND = 1000
_LONGEST_DEFERRAL = 30


class Sealer:
    """Seals at each turn, except that it keeps out of a burst's way for a while."""

    def __init__(self) -> None:
        self._highest = self._through = 0
        self._looked = self._sealed = time.monotonic()

    async def take_turn(self, pool: Pool) -> None:
        highest, now = await pool.fetchval(horizon.HIGHEST), time.monotonic()
        in_burst = highest - self._highest > _BURST_A_SECOND * (now - self._looked)
        self._highest, self._looked = highest, now
        if highest == self._through:
            self._sealed = now
        elif not in_burst or now - self._sealed > _LONGEST_DEFERRAL:
            self._through = (await seal(pool)).through
            self._sealed = time.monotonic()


async def seal(pool: Pool) -> Head:
    """Afterwards the head covers every write that was acknowledged before this call."""
    head = await store.head(pool)
    if head.through >= await pool.fetchval(horizon.HIGHEST):
        return head
    settled = await horizon.settled(pool)
    while head.through < settled:
        starts = range(head.through, settled, _NUMBERS_A_SEAL)[:_HASHED_TOGETHER]
        spans = [(after, min(after + _NUMBERS_A_SEAL, settled)) for after in starts]
        hashes = await asyncio.gather(*(_hash(pool, *span) for span in spans))
        for (after, through), hashed in zip(spans, hashes, strict=True):
            if head.through != after:  # another process sealed another range
                break
            records = head.records + hashed.count
            hash = link(bytes.fromhex(head.hash), through, records, hashed.digest)
            await store.insert(pool, head.seal + 1, through, records, hash, hashed)
            head = await store.head(pool)
    return head


async def _hash(pool: Pool, after: int, through: int) -> store.Hashed:
    async with planned_afresh(pool) as connection:
        return await store.hash_records(connection, after, through)
