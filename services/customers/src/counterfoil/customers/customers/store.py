from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, columns
from counterfoil.common.errors import Problem
from counterfoil.common.messages import topics
from counterfoil.common.messages.customers import CustomerChanged
from counterfoil.common.messages.envelope import Envelope
from counterfoil.customers.customers import names, rules
from counterfoil.customers.customers.model import Applicant, Customer

_COLUMNS = "id::text, reference, name, email, region, created_at, version, erased_at"


async def insert(
    tx: Connection, references: Sequence[str], applicants: Sequence[Applicant], region: str
) -> dict[str, Customer]:
    """By reference. One whose id is taken is left out."""
    rows = await tx.fetch(
        f"""
        INSERT INTO customer (region, reference, id, fingerprint, name, email, folded)
        SELECT $1, * FROM unnest(
            $2::text[], $3::uuid[], $4::bytea[], $5::text[], $6::text[], $7::text[]
        )
        ON CONFLICT (id) DO NOTHING RETURNING {_COLUMNS}
        """,
        *(region, references),
        *columns((a.id, a.meaning, a.name, a.email, names.fold(a.name)) for a in applicants),
    )
    return {row["reference"]: Customer(*row) for row in rows}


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
    row = await tx.fetchrow(
        f"SELECT {_COLUMNS}, erasing_until > now() FROM customer WHERE id = $1 FOR SHARE", id
    )
    if row:
        rules.check_unerased(Customer(*row[:-1]))
        if row[-1]:
            raise Problem("unavailable", "an erasure of this customer is being decided; try again")


async def record_changes(tx: Connection, *changed: tuple[Customer, str, str]) -> None:
    """Each is a customer as they are now, an actor and a traceparent."""
    changes = [
        CustomerChanged(c.id, c.reference, c.region, actor, c.version, c.erased_at is not None)
        for c, actor, _ in changed
    ]
    await tx.execute(
        """
        INSERT INTO customer_change (customer, version, actor, erased)
        SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::text[], $4::boolean[])
        """,
        *columns((each.id, each.version, each.actor, each.erased) for each in changes),
    )
    events = list(map(rules.event, changes, (traceparent for *_, traceparent in changed)))
    await outbox.write(tx, topics.events("customers"), events)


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
