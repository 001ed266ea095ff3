from datetime import datetime

from counterfoil.common.database import Connection, Pool


async def holdings(db: Pool | Connection, customer: str) -> dict[str, bool]:
    """The codes of their accounts and loans in the ledger, and whether each is still pending."""
    rows = await db.fetch(
        """
        SELECT code, status = 'pending' FROM account WHERE customer = $1 AND status <> 'failed'
        UNION ALL
        SELECT account, status = 'pending' FROM loan
        WHERE customer = $1 AND (status <> 'failed' OR payout IS NOT NULL)
        """,
        customer,
    )
    return {row[0]: row[1] for row in rows}


async def stop_openings(tx: Connection, customer: str) -> datetime:
    """No account or loan is opened for them until the time that this gives, or `allow_openings`."""
    until: datetime = await tx.fetchval(
        """
        UPDATE customer SET erasing_until = clock_timestamp() + interval '1 minute'
        WHERE id = $1 RETURNING erasing_until
        """,
        customer,
    )
    return until


async def allow_openings(pool: Pool, customer: str, until: datetime) -> None:
    """It does nothing if a later erasure has stopped them since."""
    await pool.execute(
        "UPDATE customer SET erasing_until = NULL WHERE id = $1 AND erasing_until = $2",
        *(customer, until),
    )
