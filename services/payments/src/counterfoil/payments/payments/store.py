from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import json

from counterfoil.common.database import (
    Connection,
    Pool,
    Row,
    columns,
    literal,
    planned_afresh,
    sparse,
)
from counterfoil.common.messages.payments import Payment
from counterfoil.payments.payments.model import Marks, State
from counterfoil.payments.restores import progress

STATE = "body, marks, fingerprint, traceparent, changed_at, due_at, waits_on"

_payment = json.Decoder(Payment).decode
_marks = json.Decoder(Marks).decode


async def insert(tx: Connection, begun: Sequence[tuple[State, bytes]], now: datetime) -> None:
    """If another replica has just taken one of the ids, the key refuses and the batch is redone."""
    ids, due, parents, *rest = columns(
        (
            *((p := state.payment).id, state.due_at, p.parent),
            *(p.reference, p.kind, p.rail, p.status, p.code),
            *(state.fingerprint, state.traceparent, _encoded(state.marks), body),
        )
        for state, body in begun
    )
    await tx.execute(
        """
        INSERT INTO payment (
            created_at, changed_at, id, due_at, parent, reference, kind, rail, status, code,
            fingerprint, traceparent, marks, body
        )
        SELECT $1, $1, * FROM unnest(
            $2::text::uuid[], $3::text::timestamptz[], $4::text::uuid[], $5::text[], $6::text[],
            $7::text[], $8::text[], $9::text[], $10::bytea[], $11::text[], $12::bytea[],
            $13::bytea[]
        )
        """,
        *(now, literal(ids), literal(due), literal(sparse(parents)), *map(sparse, rest)),
    )


async def update(tx: Connection, changed: Sequence[tuple[State, bytes]]) -> None:
    ids, at, due, *rest = columns(
        (
            *((p := state.payment).id, state.changed_at, state.due_at),
            *(p.status, p.code, state.waits_on, _encoded(state.marks), body),
        )
        for state, body in changed
    )
    await tx.execute(
        """
        UPDATE payment p
        SET changed_at = n.changed_at, due_at = n.due_at, status = n.status, code = n.code,
            waits_on = n.waits_on, marks = n.marks, body = n.body
        FROM unnest(
            $1::text::uuid[], $2::text::timestamptz[], $3::text::timestamptz[], $4::text[],
            $5::text[], $6::text[], $7::bytea[], $8::bytea[]
        ) AS n (id, changed_at, due_at, status, code, waits_on, marks, body)
        WHERE p.id = n.id
        """,
        *(literal(ids), literal(at), literal(sparse(due)), *map(sparse, rest)),
    )


async def find(db: Pool | Connection, ids: Collection[str], clause: str = "") -> dict[str, State]:
    rows = await db.fetch(
        f"SELECT {STATE} FROM payment WHERE id = ANY($1::text::uuid[]) {clause}", literal(list(ids))
    )
    return {(state := state_of(row)).payment.id: state for row in rows}


async def lock(tx: Connection, ids: Collection[str]) -> dict[str, State]:
    # In id order, so that two batches queue instead of deadlocking.
    return await find(tx, ids, "ORDER BY id FOR NO KEY UPDATE")


async def any_due(pool: Pool) -> bool:
    """Whether a payment is due, or the hold of a quote is."""
    due: bool | None = await pool.fetchval(
        """
        SELECT (SELECT min(due_at) FROM payment) <= $1
            OR (SELECT min(resend_at) FROM quote WHERE status = 'pending') <= now()
        """,
        datetime.now(UTC),
    )
    return bool(due)


async def lock_due(tx: Connection, now: datetime, limit: int) -> list[State]:
    """None while another replica is at it: the later batch might reach the ledger first.

    After a restore nothing is due until `recover` has brought the rows up to their events.
    """
    if not await tx.fetchval("SELECT pg_try_advisory_xact_lock(hashtext('payments due'))"):
        return []
    rows = await tx.fetch(
        f"""
        SELECT {STATE} FROM payment WHERE due_at <= $1 AND NOT {progress.BEHIND}
        ORDER BY due_at, number LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED
        """,
        now,
        limit,
    )
    return list(map(state_of, rows))


async def ended(pool: Pool, ids: list[str]) -> dict[str, Payment]:
    found = await find(pool, ids, "AND status <> 'pending'")
    return {id: state.payment for id, state in found.items()}


async def waiting_on(pool: Pool, accounts: Collection[str]) -> list[str]:
    rows = await pool.fetch("SELECT id::text FROM payment WHERE waits_on = ANY($1)", list(accounts))
    return [row[0] for row in rows]


async def child_ids(tx: Connection, parent: str) -> list[str]:
    rows = await tx.fetch("SELECT id::text FROM payment WHERE parent = $1", parent)
    return [row[0] for row in rows]


async def child_taking_from(tx: Connection, parent: str, account: str) -> Payment | None:
    """One that has not ended."""
    rows = await tx.fetch(
        "SELECT body FROM payment WHERE parent = $1 AND status IN ('pending', 'needs_attention')",
        parent,
    )
    return next((p for row in rows if (p := _payment(row[0])).source == account), None)


async def with_children_under_way(tx: Connection, parents: Collection[str]) -> set[str]:
    """Those of these payments that have a refund or a return that has not ended."""
    rows = await tx.fetch(
        """
        SELECT parent::text FROM payment
        WHERE parent = ANY($1::uuid[]) AND status IN ('pending', 'needs_attention')
        """,
        list(parents),
    )
    return {row[0] for row in rows}


async def page(
    pool: Pool,
    equal: dict[str, str],
    before: tuple[datetime, str] | None,
    limit: int,
    among: list[str] | None = None,
    failed_for: str | None = None,
) -> list[Payment]:
    """Newest first. The keys of `equal` are columns."""
    only = "".join(f" AND {column} = ${at}" for at, column in enumerate(equal, 6))
    async with planned_afresh(pool) as connection:
        rows = await connection.fetch(
            f"""
            SELECT body FROM payment
            WHERE (created_at, id) < (coalesce($1::timestamptz, 'infinity'), $2::uuid)
              AND ($4::uuid[] IS NULL OR id = ANY($4)) {only}
              AND ($5::text IS NULL OR status = 'failed' AND customer_account(body) = $5)
            ORDER BY created_at DESC, id DESC LIMIT $3
            """,
            *(*(before or (None, None)), limit, among, failed_for, *equal.values()),
        )
    return [_payment(row[0]) for row in rows]


async def opened(db: Pool | Connection, codes: Collection[str]) -> list[str]:
    rows = await db.fetch("SELECT code FROM system_account WHERE code = ANY($1)", list(codes))
    return [row[0] for row in rows]


async def note_opened(pool: Pool, codes: Collection[str]) -> None:
    await pool.execute(
        "INSERT INTO system_account SELECT unnest($1::text[]) ON CONFLICT DO NOTHING", sorted(codes)
    )


def state_of(row: Row | Sequence[Any]) -> State:
    """From the columns of `STATE`."""
    marks = None if row[1] is None else _marks(row[1])
    return State(_payment(row[0]), marks, row[2], row[3], row[4], row[5], row[6])


def _encoded(marks: Marks | None) -> bytes | None:
    return None if marks is None else json.encode(marks)
