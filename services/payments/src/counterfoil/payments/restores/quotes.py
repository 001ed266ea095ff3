"""Publishes quotes, and stores them again after a restore."""

from msgspec import convert, json, to_builtins

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection
from counterfoil.common.ids import RECOVERED
from counterfoil.common.messages import topics
from counterfoil.common.messages.recovery import QUOTE_SAVED, QuoteSaved
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.quotes.model import Quote


async def publish(tx: Connection, quote: Quote, traceparent: str) -> None:
    """Call this when a quote is made or released. Its hold and payment have their own events."""
    event = QuoteSaved(quote.id, quote.status == "released", to_builtins(quote))
    envelope = QUOTE_SAVED.wrap(event, f"{quote.id}:{quote.status}", quote.id, traceparent)
    await outbox.write(tx, topics.PAYMENTS_RECOVERY, [envelope])


async def is_stored(db: Connection, event: QuoteSaved) -> bool:
    status = await db.fetchval("SELECT status FROM quote WHERE id = $1", event.id)
    return status is not None and not (event.released and status in ("pending", "open"))


async def store(tx: Connection, event: QuoteSaved) -> None:
    """A pending quote asks for its hold again at once, and the ledger repeats its first answer."""
    quote = convert(event.quote, Quote)
    await tx.execute(
        """
        INSERT INTO quote (id, created_at, status, fingerprint, traceparent, body, resend_at)
        VALUES ($1, $2, $3, $4, $5, $6, now())
        ON CONFLICT (id) DO UPDATE SET status = excluded.status
        """,
        *(quote.id, quote.created_at, "released" if event.released else "pending"),
        *(RECOVERED, new_traceparent(), json.encode(quote)),
    )
