"""Extends the chain, off the write path, to the settled horizon."""

from counterfoil.common.database import Pool
from counterfoil.ledger import horizon
from counterfoil.ledger.proof import store
from counterfoil.ledger.proof.model import Head, link

_NUMBERS_A_SEAL = 5000


async def seal(pool: Pool) -> Head:
    """Afterwards the head covers every write that was acknowledged before this call."""
    head = await store.head(pool)
    if head.through >= await pool.fetchval(horizon.HIGHEST):
        return head
    settled = await horizon.settled(pool)
    while head.through < settled:
        through = min(settled, head.through + _NUMBERS_A_SEAL)
        hashed = await store.hash_records(pool, head.through, through)
        records = head.records + hashed.count
        hash = link(bytes.fromhex(head.hash), through, records, hashed.digest)
        await store.insert(pool, head.seal + 1, through, records, hash, hashed)
        head = await store.head(pool)
    return head
