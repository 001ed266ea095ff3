from dataclasses import dataclass

from counterfoil.common.database import Pool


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
