from collections.abc import Collection
from dataclasses import dataclass

from counterfoil.common.database import Connection, Pool
from counterfoil.customers.restores.recovering import LOST_NAME


@dataclass(slots=True)
class Held:
    code: str
    customer: str
    sort_code: str | None
    account_number: str | None


async def find(pool: Pool, codes: list[str], id: str | None, beginnings: list[str]) -> list[Held]:
    """A failed account is left out: its code may be one that someone else had taken."""
    rows = await pool.fetch(
        """
        WITH every AS NOT MATERIALIZED (
            SELECT id, code, customer, sort_code, account_number FROM account
            WHERE status <> 'failed'
            UNION ALL
            SELECT id, account, customer, NULL, NULL FROM loan
            WHERE status <> 'failed' OR payout IS NOT NULL
        )
        SELECT code, customer::text, sort_code, account_number FROM (
            SELECT * FROM every WHERE code = ANY($1)
            UNION SELECT * FROM every WHERE id = $2
            UNION SELECT one.* FROM unnest($3::text[]) start, LATERAL (
                SELECT * FROM every WHERE code > start AND code < start || '~' OFFSET 0
            ) one
        ) found ORDER BY code
        """,
        *(codes, id, beginnings),
    )
    return [Held(*row) for row in rows]


async def names(tx: Connection, codes: Collection[str]) -> dict[str, str | None]:
    """By account, its holder's name. The name is None if there is no holder, or an erased one.

    An account that is still being opened is left out, because its code may be someone else's.
    A name that a restore lost is empty, so that nothing is sent under its placeholder.
    """
    rows = await tx.fetch(
        """
        SELECT asked.code, CASE WHEN customer.name = $2 THEN '' ELSE customer.name END
        FROM unnest($1::text[]) AS asked (code)
        LEFT JOIN account ON account.code = asked.code AND account.status <> 'failed'
        LEFT JOIN customer ON customer.id = account.customer AND customer.erased_at IS NULL
        WHERE account.status IS DISTINCT FROM 'pending'
        """,
        *(list(codes), LOST_NAME),
    )
    return {row[0]: row[1] for row in rows}
