from collections.abc import AsyncIterator
from datetime import datetime

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool
from counterfoil.common.messages import topics
from counterfoil.common.messages.customers import CustomerChanged
from counterfoil.common.messages.envelope import Envelope
from counterfoil.customers.customers import names, rules
from counterfoil.customers.customers.model import Customer, CustomerRequest

_COLUMNS = "id::text, reference, name, email, region, created_at, version, erased_at"


async def insert(
    tx: Connection, id: str, request: CustomerRequest, meaning: bytes, reference: str, region: str
) -> Customer | None:
    """None if the id is taken."""
    row = await tx.fetchrow(
        f"""
        INSERT INTO customer (id, reference, region, fingerprint, name, email, folded)
        VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING RETURNING {_COLUMNS}
        """,
        *(id, reference, region, meaning, request.name, request.email, names.fold(request.name)),
    )
    return Customer(*row) if row else None


async def find(database: Connection | Pool, id: str) -> Customer | None:
    row = await database.fetchrow(f"SELECT {_COLUMNS} FROM customer WHERE id = $1", id)
    return Customer(*row) if row else None


async def find_many(pool: Pool, ids: list[str]) -> dict[str, Customer]:
    rows = await pool.fetch(f"SELECT {_COLUMNS} FROM customer WHERE id = ANY($1)", ids)
    return {row["id"]: Customer(*row) for row in rows}


async def find_made_from(tx: Connection, id: str, meaning: bytes) -> Customer | None:
    row = await tx.fetchrow(
        f"SELECT {_COLUMNS} FROM customer WHERE id = $1 AND fingerprint = $2", id, meaning
    )
    return Customer(*row) if row else None


async def lock(tx: Connection, id: str) -> Customer | None:
    row = await tx.fetchrow(f"SELECT {_COLUMNS} FROM customer WHERE id = $1 FOR NO KEY UPDATE", id)
    return Customer(*row) if row else None


async def update(tx: Connection, customer: Customer) -> None:
    await tx.execute(
        "UPDATE customer SET name = $2, email = $3, version = $4, folded = $5 WHERE id = $1",
        customer.id,
        customer.name,
        customer.email,
        customer.version,
        names.fold(customer.name),
    )


async def erase(tx: Connection, id: str) -> Customer:
    (row,) = await tx.fetch(
        f"""
        UPDATE customer SET name = $2, folded = '', email = NULL, fingerprint = NULL,
                            erased_at = now(), version = version + 1
        WHERE id = $1 RETURNING {_COLUMNS}
        """,
        *(id, rules.ERASED_NAME),
    )
    return Customer(*row)


async def require_unerased(tx: Connection, id: str) -> None:
    """The lock keeps an erasure waiting until it can see what this transaction adds."""
    row = await tx.fetchrow(f"SELECT {_COLUMNS} FROM customer WHERE id = $1 FOR SHARE", id)
    if row:
        rules.check_unerased(Customer(*row))


async def record_change(tx: Connection, customer: Customer, actor: str, traceparent: str) -> None:
    erased = customer.erased_at is not None
    await tx.execute(
        "INSERT INTO customer_change (customer, version, actor, erased) VALUES ($1, $2, $3, $4)",
        *(customer.id, customer.version, actor, erased),
    )
    change = CustomerChanged(
        customer.id, customer.reference, customer.region, actor, customer.version, erased
    )
    await outbox.write(tx, topics.events("customers"), [rules.event(change, traceparent)])


async def _page(pool: Pool, after: tuple[datetime, str] | None, limit: int) -> list[Customer]:
    rows = await pool.fetch(
        f"""
        SELECT {_COLUMNS} FROM customer
        WHERE (created_at, id) > (coalesce($1::timestamptz, '-infinity'), $2::uuid)
        ORDER BY created_at, customer.id LIMIT $3
        """,
        *(after or (None, None)),
        limit,
    )
    return [Customer(*row) for row in rows]


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    after = None
    while customers := await _page(pool, after, 1000):
        rows = await pool.fetch(
            """
            SELECT id::text, reference, region, actor, change.version, erased
            FROM customer JOIN customer_change change ON change.customer = id
            WHERE id = ANY($1) ORDER BY customer.id, change.version
            """,
            [customer.id for customer in customers],
        )
        yield [rules.event(CustomerChanged(*row), traceparent) for row in rows]
        after = (customers[-1].created_at, customers[-1].id)
