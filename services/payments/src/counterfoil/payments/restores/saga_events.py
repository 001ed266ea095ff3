"""Publishes what a saga knows beyond the payment that it shows, so that recovery can have it."""

from collections.abc import Collection

from msgspec import json

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, literal
from counterfoil.common.messages import topics
from counterfoil.common.messages.payments import Payment
from counterfoil.common.messages.recovery import SAGA_SAVED, RailOutcome, SagaSaved
from counterfoil.payments.restores import progress


async def publish(tx: Connection, payments: Collection[str]) -> None:
    """Call this once the payments, their dispatches and their trails have been written.

    Nothing is published while a restored database's rows may be older than Kafka's events.
    """
    rows = await tx.fetch(
        f"""
        WITH saved AS (
            UPDATE payment SET revision = revision + 1
            WHERE id = ANY($1::text::uuid[]) AND NOT {progress.BEHIND}
            RETURNING id, revision, body, marks, traceparent
        )
        SELECT revision, body, marks, traceparent, verdict, by_person, counted,
               array(SELECT request::text FROM trail WHERE payment = id AND request IS NOT NULL)
        FROM saved LEFT JOIN dispatch ON dispatch.payment = saved.id
        """,
        literal(list(payments)),
    )
    envelopes = []
    for revision, body, marks, traceparent, verdict, by_person, counted, resolutions in rows:
        payment = json.decode(body, type=Payment)
        outcome = RailOutcome(verdict, by_person, counted) if verdict else None
        event = SagaSaved(payment, revision, json.decode(marks or b"{}"), outcome, resolutions)
        id = f"{payment.id}:saga:{revision}"
        envelopes.append(SAGA_SAVED.wrap(event, id, payment.id, traceparent))
    await outbox.write(tx, topics.PAYMENTS_RECOVERY, envelopes)
