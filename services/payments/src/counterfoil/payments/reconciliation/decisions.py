"""The record of what people decided, which makes each of their requests safe to repeat."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.ids import id_conflict
from counterfoil.payments.reconciliation import working


@asynccontextmanager
async def begin(pool: Pool) -> AsyncIterator[Connection]:
    """A transaction in which no run or other decision changes a match or a break."""
    async with transaction(pool) as tx:
        await working.lock_matches(tx)
        await working.by_sets(tx)
        yield tx


async def was_made(tx: Connection, id: str, meaning: bytes) -> bool:
    earlier = await tx.fetchval("SELECT fingerprint FROM decision WHERE id = $1", id)
    if earlier not in (None, meaning):
        raise id_conflict(id)
    return earlier is not None


async def record(
    tx: Connection,
    id: str,
    meaning: bytes,
    actor: str,
    reason: str,
    *,
    match: int | None = None,
    statement: str | None = None,
    confirmed: Sequence[int] | None = None,
) -> None:
    await tx.execute(
        """
        INSERT INTO decision (id, fingerprint, actor, reason, match, statement, confirmed)
        VALUES ($1, $2, $3, $4, $5, $6, $7)
        """,
        *(id, meaning, actor, reason, match, statement, confirmed),
    )
