from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime

from msgspec import json

from counterfoil.common.bus.sweeping import postpone
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, Row, columns
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.payments import Payment, PaymentStatus
from counterfoil.common.money import format_amount
from counterfoil.payments.payments import rules
from counterfoil.payments.payments.model import Answer, Order

_COLUMNS = """
    p.id::text, p.reference, p.status, p.code, p.detail, p.source, p.destination, p.amount,
    p.decimals, p.metadata, p.step::text, p.actor, p.created_at, p.ended_at, p.version
"""


async def insert(tx: Connection, begun: Sequence[tuple[Order, Payment]]) -> None:
    """If another replica has just taken one of the ids, the key refuses and the batch is redone."""
    await tx.execute(
        """
        INSERT INTO payment (
            id, step, created_at, reference, fingerprint, source, destination, amount, decimals,
            metadata, actor, traceparent
        )
        SELECT * FROM unnest(
            $1::uuid[], $2::uuid[], $3::timestamptz[], $4::text[], $5::bytea[], $6::text[],
            $7::text[], $8::numeric[], $9::smallint[], $10::jsonb[], $11::text[], $12::text[]
        )
        """,
        *columns(
            (
                order.id,
                payment.steps[-1].id,
                payment.created_at,
                payment.reference,
                order.fingerprint,
                order.source,
                order.destination,
                order.amount,
                order.decimals,
                json.encode(order.metadata).decode() if order.metadata else None,
                order.actor,
                order.traceparent,
            )
            for order, payment in begun
        ),
    )


async def find(pool: Pool, ids: Collection[str]) -> dict[str, tuple[Payment, bytes]]:
    """Each payment with its request's fingerprint."""
    rows = await pool.fetch(
        f"SELECT {_COLUMNS}, fingerprint FROM payment p WHERE id = ANY($1)", list(ids)
    )
    return {row["id"]: (_payment(row), row["fingerprint"]) for row in rows}


async def ended(pool: Pool, ids: list[str]) -> dict[str, Payment]:
    rows = await pool.fetch(
        f"SELECT {_COLUMNS} FROM payment p WHERE id = ANY($1) AND ended_at IS NOT NULL", ids
    )
    return {row["id"]: _payment(row) for row in rows}


async def end(tx: Connection, answers: Collection[Answer]) -> list[Payment]:
    """The payments that these answers ended. A repeated answer finds nothing left to end."""
    rows = await tx.fetch(
        f"""
        UPDATE payment p
        SET status = a.status, code = a.code, detail = a.detail,
            ended_at = statement_timestamp(), version = version + 1
        FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::text[])
            AS a (id, step, status, code, detail)
        WHERE p.id = a.id AND p.step = a.step AND p.ended_at IS NULL
        RETURNING {_COLUMNS}
        """,
        *columns((a.payment, a.step, a.status, a.code, a.detail) for a in answers),
    )
    return [_payment(row) for row in rows]


async def postpone_overdue(tx: Connection, limit: int) -> list[tuple[Payment, str]]:
    """Unanswered payments in the order that they were accepted, with their traceparents."""
    rows = await postpone(tx, "payment p", f"{_COLUMNS}, p.traceparent", limit)
    rows.sort(key=lambda row: (row["created_at"], len(row["reference"]), row["reference"]))
    return [(_payment(row), row["traceparent"]) for row in rows]


async def page(
    pool: Pool, status: PaymentStatus | None, before: tuple[datetime, str] | None, limit: int
) -> list[Payment]:
    """Newest first."""
    # Written into the text, so that the planner can choose the partial index.
    only = f"AND status = '{status}'" if status else ""
    rows = await pool.fetch(
        f"""
        SELECT {_COLUMNS} FROM payment p
        WHERE (created_at, id) < (coalesce($1::timestamptz, 'infinity'), $2::uuid) {only}
        ORDER BY created_at DESC, p.id DESC LIMIT $3
        """,
        *(before or (None, None)),
        limit,
    )
    return [_payment(row) for row in rows]


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    before = None
    while payments := await page(pool, None, before, 1000):
        yield [rules.event(payment, traceparent) for payment in payments]
        before = (payments[-1].created_at, payments[-1].id)


def _payment(row: Row) -> Payment:
    return Payment(
        id=row["id"],
        reference=row["reference"],
        status=row["status"],
        code=row["code"],
        detail=row["detail"],
        source=row["source"],
        destination=row["destination"],
        amount=format_amount(row["amount"], row["decimals"]),
        currency=currency_of(row["source"]),
        metadata=json.decode(row["metadata"]) if row["metadata"] else {},
        steps=rules.steps(row["step"], row["status"]),
        journals=[row["step"]] if row["status"] == "completed" else [],
        actor=row["actor"],
        created_at=row["created_at"],
        ended_at=row["ended_at"],
        version=row["version"],
    )
