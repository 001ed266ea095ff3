"""Makes the ledger's caches again from its records."""

import asyncio

import asyncpg

from counterfoil.common.database import Connection, Pool
from counterfoil.ledger.days import totals
from counterfoil.ledger.history.snapshots import BLOCK, extend
from counterfoil.ledger.journals import blocks
from counterfoil.ledger.operations import transit


async def rebuild_positions(tx: Connection) -> int:
    """Restore positions, open holds, future credits, daily totals and payments in transit.

    Writers wait meanwhile. It gives the number of positions that were wrong.
    """
    # Each writer locks positions before it inserts anything, so this also stills the records.
    await tx.execute(
        """
        SELECT pg_advisory_xact_lock_shared(hashtext('business day'));
        LOCK TABLE account, position IN EXCLUSIVE MODE;
        ALTER TABLE position DISABLE TRIGGER by_trigger_only;
        ALTER TABLE open_hold DISABLE TRIGGER by_trigger_only;
        DELETE FROM open_hold;
        INSERT INTO open_hold SELECT * FROM folded_open_hold;
        ALTER TABLE future_credit DISABLE TRIGGER by_trigger_only;
        DELETE FROM future_credit;
        INSERT INTO future_credit SELECT * FROM folded_future_credit;
        ALTER TABLE future_credit ENABLE TRIGGER by_trigger_only;
        """
    )
    mended = await tx.execute(
        """
        INSERT INTO position AS p SELECT * FROM folded_positions(0, 2147483647)
        ON CONFLICT (account) DO UPDATE
        SET (version, debit_normal, currency, status, balance, held, floor) = (
            excluded.version, excluded.debit_normal, excluded.currency, excluded.status,
            excluded.balance, excluded.held, excluded.floor
        )
        WHERE p IS DISTINCT FROM excluded
        """
    )
    await tx.execute(
        """
        ALTER TABLE position ENABLE TRIGGER by_trigger_only;
        ALTER TABLE open_hold ENABLE TRIGGER by_trigger_only;
        """
    )
    await totals.rebuild(tx)
    await transit.rebuild(tx)
    return int(mended.split()[-1])


async def rebuild_snapshots(pool: Pool) -> None:
    while True:
        try:
            # Reads queue behind a waiting TRUNCATE, so it must not wait out an audit.
            await pool.execute(
                "SET LOCAL lock_timeout = '200ms'; TRUNCATE snapshot, snapshot_day, journal_block"
            )
            break
        except asyncpg.LockNotAvailableError:
            await asyncio.sleep(1)
    for (account,) in await pool.fetch(f"SELECT account FROM position WHERE version >= {BLOCK}"):
        await extend(pool, account)
    await blocks.extend(pool)
