from collections.abc import Collection, Mapping

from counterfoil.common.database import Connection, Pool, columns
from counterfoil.customers.accounts import rules
from counterfoil.customers.accounts.model import Answer, CustomerAccount
from counterfoil.customers.tables import Table

_COLUMNS = """
    t.id::text, t.customer::text, t.code, t.currency, t.sort_code, t.account_number, t.status,
    t.detail, t.actor, t.created_at, t.product
"""
ACCOUNTS = Table("account", _COLUMNS, "code", CustomerAccount, rules.event)
# Those of some codes that wait for the ledger's answer.
AWAITED = "SELECT code FROM account WHERE code = ANY($1) AND status = 'pending' ORDER BY code"


async def insert(tx: Connection, account: CustomerAccount, traceparent: str) -> bool:
    """False if the id is taken."""
    inserted = await tx.fetchval(
        """
        INSERT INTO account (
            id, customer, code, currency, sort_code, account_number, actor, created_at, product,
            traceparent
        )
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id) DO NOTHING RETURNING true
        """,
        *(account.id, account.customer, account.code, account.currency, account.sort_code),
        *(account.account_number, account.actor, account.created_at, account.product, traceparent),
    )
    return bool(inserted)


async def find_by_code(pool: Pool, code: str) -> CustomerAccount | None:
    row = await pool.fetchrow(f"SELECT {_COLUMNS} FROM account t WHERE code = $1", code)
    return CustomerAccount(*row) if row else None


async def renumber(tx: Connection, codes: Mapping[str, str]) -> dict[str, CustomerAccount]:
    """Gives pending accounts new codes. Both mappings are by the old code."""
    rows = await tx.fetch(
        f"""
        UPDATE account t SET code = n.new, account_number = right(split_part(n.new, '.', 3), 8)
        FROM unnest($1::text[], $2::text[]) AS n (old, new)
        WHERE t.code = n.old AND t.status = 'pending' RETURNING n.old, {_COLUMNS}
        """,
        *columns(codes.items()),
    )
    return {row[0]: CustomerAccount(*row[1:]) for row in rows}


async def end(tx: Connection, answers: Collection[Answer]) -> list[CustomerAccount]:
    """The accounts that these answers opened or failed. A repeat finds nothing pending."""
    rows = await tx.fetch(
        f"""
        UPDATE account t SET status = answer.status, detail = answer.detail
        FROM unnest($1::text[], $2::text[], $3::text[]) AS answer (code, status, detail)
        WHERE t.code = answer.code AND t.status NOT IN ('open', 'failed')
        RETURNING {_COLUMNS}
        """,
        *columns((answer.code, answer.status, answer.detail) for answer in answers),
    )
    return [CustomerAccount(*row) for row in rows]
