from collections.abc import Collection, Mapping
from dataclasses import dataclass

from counterfoil.common.database import Connection, Pool
from counterfoil.common.messages.ledger import AccountStatus
from counterfoil.ledger.operations.transit import IN_TRANSIT

# A payout or a refund that debited the account is under way while any of its money is in transit.
_UNDER_WAY = f"""
    WITH {IN_TRANSIT}
    SELECT a.code, array(
        SELECT id::text FROM operation WHERE account = a.id
        UNION ALL
        SELECT operation::text FROM in_transit WHERE account = a.id
        LIMIT $2
    )
    FROM account a WHERE a.code = ANY($1)
"""


@dataclass(slots=True)
class Locked:
    id: int
    status: AccountStatus


async def under_way(
    db: Pool | Connection, codes: Collection[str], limit: int
) -> dict[str, list[str]]:
    """For each account that exists, the ids of up to `limit` of its payments under way."""
    rows = await db.fetch(_UNDER_WAY, list(codes), limit)
    return {row[0]: list(dict.fromkeys(row[1])) for row in rows}


async def lock(tx: Connection, codes: Collection[str]) -> dict[str, Locked]:
    """A closing locks the same rows, in the same order, so it comes wholly before or after."""
    rows = await tx.fetch(
        """
        SELECT a.code, a.id, p.status FROM account a JOIN position p ON p.account = a.id
        WHERE a.code = ANY($1) ORDER BY p.account FOR SHARE OF p
        """,
        list(codes),
    )
    return {code: Locked(id, status) for code, id, status in rows}


async def record(tx: Connection, accounts: Mapping[str, int | None]) -> None:
    """By operation, the account that it is now under way on, or None if it has ended for good."""
    await tx.execute(
        """
        INSERT INTO operation SELECT * FROM unnest($1::uuid[], $2::integer[]) ORDER BY 1
        ON CONFLICT (id) DO UPDATE SET account = excluded.account
        WHERE operation.account IS NOT NULL AND operation.account IS DISTINCT FROM excluded.account
        """,
        list(accounts),
        list(accounts.values()),
    )


async def not_ended(pool: Pool) -> list[str]:
    rows = await pool.fetch("SELECT id::text FROM operation WHERE account IS NOT NULL")
    return [row[0] for row in rows]
