from collections.abc import AsyncIterator, Collection
from datetime import datetime

from counterfoil.common.bus.sweeping import postpone
from counterfoil.common.database import Connection, Pool, columns
from counterfoil.common.messages.envelope import Envelope
from counterfoil.customers.accounts import rules
from counterfoil.customers.accounts.model import Answer, CustomerAccount

_COLUMNS = """
    a.id::text, a.customer::text, a.code, a.currency, a.sort_code, a.account_number, a.status,
    a.detail, a.actor, a.created_at, a.product
"""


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
        account.id,
        account.customer,
        account.code,
        account.currency,
        account.sort_code,
        account.account_number,
        account.actor,
        account.created_at,
        account.product,
        traceparent,
    )
    return bool(inserted)


async def find(pool: Pool, ids: list[str]) -> dict[str, CustomerAccount]:
    rows = await pool.fetch(f"SELECT {_COLUMNS} FROM account a WHERE id = ANY($1)", ids)
    return {row["id"]: CustomerAccount(*row) for row in rows}


async def find_by_code(pool: Pool, code: str) -> CustomerAccount | None:
    row = await pool.fetchrow(f"SELECT {_COLUMNS} FROM account a WHERE code = $1", code)
    return CustomerAccount(*row) if row else None


async def end(tx: Connection, answers: Collection[Answer]) -> list[CustomerAccount]:
    """The accounts that these answers opened or failed. A repeat finds nothing pending."""
    rows = await tx.fetch(
        f"""
        UPDATE account a SET status = answer.status, detail = answer.detail
        FROM unnest($1::text[], $2::text[], $3::text[]) AS answer (code, status, detail)
        WHERE a.code = answer.code AND a.status NOT IN ('open', 'failed')
        RETURNING {_COLUMNS}
        """,
        *columns((answer.code, answer.status, answer.detail) for answer in answers),
    )
    return [CustomerAccount(*row) for row in rows]


async def postpone_overdue(tx: Connection, limit: int) -> list[tuple[CustomerAccount, str]]:
    rows = await postpone(tx, "account a", f"{_COLUMNS}, a.traceparent", limit)
    return [(CustomerAccount(*row[:-1]), row["traceparent"]) for row in rows]


async def page(
    pool: Pool, customer: str, after: tuple[datetime, str] | None, limit: int
) -> list[CustomerAccount]:
    rows = await pool.fetch(
        f"""
        SELECT {_COLUMNS} FROM account a
        WHERE customer = $1
          AND (created_at, id) > (coalesce($2::timestamptz, '-infinity'), $3::uuid)
        ORDER BY created_at, a.id LIMIT $4
        """,
        customer,
        *(after or (None, None)),
        limit,
    )
    return [CustomerAccount(*row) for row in rows]


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    after = ""
    while rows := await pool.fetch(
        f"SELECT {_COLUMNS} FROM account a WHERE code > $1 ORDER BY code LIMIT 1000", after
    ):
        yield [rules.event(CustomerAccount(*row), traceparent) for row in rows]
        after = rows[-1]["code"]
