"""The SQL of the backlog and the delivery log."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import json

from counterfoil.common.database import Connection, Pool, Row, columns, planned_afresh
from counterfoil.common.vocabulary import DeliveryStatus
from counterfoil.payments.webhooks.model import Attempt, Delivery, Due, RedeliveryRequest, Tried

Place = tuple[datetime, str]

_COLUMNS = "id::text, endpoint::text, type, subject, status, created_at, due_at, attempts, body"
_BACKLOG_BYTES = 2 * 1024 * 1024
_ATTEMPTS_KEPT = 100
_STEP = 2000


class New(NamedTuple):
    id: str
    type: str
    subject: str
    created_at: datetime
    body: bytes


async def now(pool: Pool) -> datetime:
    time: datetime = await pool.fetchval("SELECT now()")
    return time


async def take_backlog(tx: Connection) -> list[tuple[list[str], bytes, datetime]]:
    """The oldest rows, up to a size: each one's endpoints, packed events and time."""
    rows = await tx.fetch(
        """
        WITH oldest AS (
            SELECT id, octet_length(messages)::bigint * cardinality(endpoints) AS size
            FROM webhook_backlog ORDER BY id LIMIT 500 FOR UPDATE SKIP LOCKED
        ), summed AS (
            SELECT id, (sum(size) OVER (ORDER BY id))::bigint - size AS before FROM oldest
        )
        DELETE FROM webhook_backlog WHERE id = ANY(array(SELECT id FROM summed WHERE before < $1))
        RETURNING endpoints::text[], messages, created_at
        """,
        _BACKLOG_BYTES,
    )
    return [(endpoints, messages, time) for endpoints, messages, time in rows]


async def insert(tx: Connection, endpoint: str, new: Sequence[New]) -> None:
    # An event that is published again has the same id, and is in the log already.
    await tx.execute(
        """
        INSERT INTO webhook_delivery (endpoint, id, type, subject, created_at, body, due_at)
        SELECT $1, *, created_at
        FROM unnest($2::uuid[], $3::text[], $4::text[], $5::timestamptz[], $6::bytea[])
            AS new (id, type, subject, created_at, body)
        ON CONFLICT DO NOTHING
        """,
        endpoint,
        *columns(new),
    )


async def lease(pool: Pool, endpoint: str, seconds: float, limit: int) -> list[Due]:
    """If this process dies, they fall due again after `seconds`."""
    rows = await pool.fetch(
        """
        UPDATE webhook_delivery SET due_at = clock_timestamp() + make_interval(secs => $2)
        WHERE id = ANY(array(
            SELECT id FROM webhook_delivery
            WHERE endpoint = $1 AND status = 'pending' AND due_at <= now() AND EXISTS (
                SELECT FROM webhook_endpoint
                WHERE id = $1 AND status = 'enabled' AND coalesce(resting_until <= now(), true)
            )
            ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED
        ))
        RETURNING id::text, body, tries, due_at
        """,
        endpoint,
        seconds,
        limit,
    )
    return [Due(*row) for row in rows]


async def record(pool: Pool, results: Sequence[tuple[Tried, DeliveryStatus, float | None]]) -> None:
    """Every attempt is logged. One whose lease was lost, or replayed over, decides nothing."""
    rows = [
        (tried.due.id, tried.due.lease, status, pause, json.encode([tried.attempt]).decode())
        for tried, status, pause in results
    ]
    await pool.execute(
        """
        UPDATE webhook_delivery AS it SET
            attempts = CASE WHEN jsonb_array_length(attempts) < $6 THEN attempts
                ELSE attempts - 0 END || new.attempt::jsonb,
            tries = CASE WHEN due_at = lease THEN tries + 1 ELSE tries END,
            status = CASE WHEN due_at = lease THEN new.status ELSE it.status END,
            due_at = CASE WHEN due_at = lease THEN now() + make_interval(secs => pause)
                ELSE due_at END
        FROM unnest($1::uuid[], $2::timestamptz[], $3::text[], $4::float8[], $5::text[])
            AS new (id, lease, status, pause, attempt)
        WHERE it.id = new.id AND it.id = ANY($1)
        """,
        *columns(rows),
        _ATTEMPTS_KEPT,
    )


async def find(pool: Pool, endpoint: str, id: str) -> Delivery | None:
    row = await pool.fetchrow(f"SELECT {_COLUMNS} FROM webhook_delivery WHERE id = $1", id)
    return _delivery(row) if row and row["endpoint"] == endpoint else None


async def first_unknown(pool: Pool, endpoint: str, ids: Sequence[str]) -> str | None:
    rows = await pool.fetch(
        "SELECT id::text, endpoint::text FROM webhook_delivery WHERE id = ANY($1)", ids
    )
    known = {id for id, its in rows if its == endpoint}
    return next((id for id in ids if id not in known), None)


async def page(
    pool: Pool,
    endpoint: str,
    status: DeliveryStatus | None,
    subject: str | None,
    before: Place | None,
    limit: int,
) -> list[Delivery]:
    async with planned_afresh(pool) as connection:
        rows = await connection.fetch(
            f"""
            SELECT {_COLUMNS} FROM webhook_delivery AS it
            WHERE it.endpoint = $1 AND ($2::text IS NULL OR status = $2)
                AND ($3::text IS NULL OR subject = $3)
                AND ($4::timestamptz IS NULL OR (created_at, it.id) < ($4, $5))
            ORDER BY created_at DESC, it.id DESC LIMIT $6
            """,
            endpoint,
            status,
            subject,
            *(before or (None, None)),
            limit,
        )
    return list(map(_delivery, rows))


async def replay_some(
    tx: Connection, endpoint: str, which: RedeliveryRequest, after: Place | None
) -> list[Place]:
    """Make the next step's worth due now, with all their tries ahead of them."""
    await tx.execute("SET LOCAL plan_cache_mode = force_custom_plan")
    rows = await tx.fetch(
        """
        UPDATE webhook_delivery
        SET status = 'pending', tries = 0, due_at = now(), queued_at = now()
        WHERE id = ANY(array(
            SELECT id FROM webhook_delivery
            WHERE endpoint = $1 AND ($2::uuid[] IS NULL OR id = ANY($2))
                AND (status = $3 OR $3 IS NULL AND ($2 IS NOT NULL OR status <> 'delivered'))
                AND ($4::timestamptz IS NULL OR created_at >= $4)
                AND created_at < $5
                AND ($6::timestamptz IS NULL OR (created_at, id) > ($6, $7))
            ORDER BY created_at, id LIMIT $8
        ))
        RETURNING created_at, id::text
        """,
        endpoint,
        which.deliveries,
        which.status,
        which.since,
        which.until,
        *(after or (None, None)),
        _STEP,
    )
    return [(time, id) for time, id in rows]


async def forget_some(pool: Pool, days: int) -> bool:
    """Say whether there may be more to delete."""
    done = await pool.execute(
        """
        DELETE FROM webhook_delivery WHERE id = ANY(array(
            SELECT id FROM webhook_delivery WHERE queued_at < now() - make_interval(days => $1)
            ORDER BY queued_at LIMIT $2 FOR UPDATE SKIP LOCKED
        ))
        """,
        days,
        _STEP,
    )
    return done == f"DELETE {_STEP}"


def _delivery(row: Row) -> Delivery:
    id, endpoint, type, subject, status, created_at, due_at, attempts, body = row
    log = json.decode(attempts, type=list[Attempt])
    return Delivery(id, endpoint, type, subject, status, created_at, due_at, log, body.decode())
