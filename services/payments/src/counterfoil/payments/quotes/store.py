from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from msgspec import json

from counterfoil.common.bus.sweeping import postpone
from counterfoil.common.database import Connection, Pool, Row, columns
from counterfoil.common.http.problems import found
from counterfoil.common.ids import RECOVERED, id_conflict
from counterfoil.common.vocabulary import QuoteStatus
from counterfoil.payments.payments.model import Answer
from counterfoil.payments.quotes.model import Corridor, Quote, Rate
from counterfoil.payments.restores import terms as term_events

Term = TypeVar("Term", Corridor, Rate)

_COLUMNS = "body, status, code, detail, payment::text"


def name_of(kind: type[Term], source: str, destination: str, rail: str | None = None) -> str:
    return " ".join(filter(None, (kind.__name__.lower(), source, destination, rail)))


async def add_term(tx: Connection, term: Term, meaning: bytes) -> tuple[Term, bool]:
    """The term that has this id, and whether it is this one."""
    rail = term.rail if isinstance(term, Corridor) else None
    name = name_of(type(term), term.source_currency, term.destination_currency, rail)
    if await tx.fetch(
        """
        INSERT INTO term (id, name, fingerprint, body) VALUES ($1, $2, $3, $4)
        ON CONFLICT DO NOTHING RETURNING 1
        """,
        *(term.id, name, meaning, json.encode(term)),
    ):
        await term_events.publish(tx, term.id)
        return term, True
    ((same, body),) = await tx.fetch(
        "SELECT fingerprint = $2, body FROM term WHERE id = $1", term.id, meaning
    )
    if not same:
        raise id_conflict(term.id)
    return json.decode(body, type=type(term)), False


async def term(pool: Pool, kind: type[Term], name: str) -> Term | None:
    body = await pool.fetchval(
        "SELECT body FROM term WHERE name = $1 ORDER BY number DESC LIMIT 1", name
    )
    return json.decode(body, type=kind) if body else None


async def lock_rates(tx: Connection) -> None:
    """Rates are set one at a time, so that each is judged with all those before it."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('set rates'))")


async def rate_and_version(pool: Pool, source: str, destination: str) -> tuple[Rate | None, str]:
    """The newest rate in this direction, and a value that changes whenever any rate is set."""
    ((body, version),) = await pool.fetch(
        """
        SELECT (SELECT body FROM term WHERE name = $1 ORDER BY number DESC LIMIT 1),
               (SELECT number || ' ' || id FROM term WHERE starts_with(name, 'rate ')
                ORDER BY number DESC LIMIT 1)
        """,
        name_of(Rate, source, destination),
    )
    return json.decode(body, type=Rate) if body else None, version or ""


async def terms(
    db: Pool | Connection, kind: type[Term], after: str | None, limit: int | None
) -> list[tuple[str, Term]]:
    """Those in force, by name. It hops from name to name, so a long history costs nothing."""
    prefix = name_of(kind, "", "")
    rows = await db.fetch(
        """
        WITH RECURSIVE hop (name) AS (
            SELECT min(name) FROM term WHERE name > $1 AND name < $2
            UNION ALL
            SELECT (SELECT min(name) FROM term WHERE name > hop.name AND name < $2)
            FROM hop WHERE name IS NOT NULL
        )
        SELECT name, (SELECT body FROM term WHERE name = hop.name ORDER BY number DESC LIMIT 1)
        FROM hop WHERE name IS NOT NULL LIMIT $3
        """,
        *(max(after or "", prefix), f"{prefix}!", limit),
    )
    return [(row[0], json.decode(row[1], type=kind)) for row in rows]


async def insert(tx: Connection, quote: Quote, meaning: bytes, traceparent: str) -> bool:
    return bool(
        await tx.fetch(
            """
            INSERT INTO quote (id, created_at, fingerprint, traceparent, body)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING 1
            """,
            *(quote.id, quote.created_at, meaning, traceparent, json.encode(quote)),
        )
    )


async def replay(pool: Pool, id: str, meaning: bytes) -> Quote | None:
    row = await pool.fetchrow(f"SELECT {_COLUMNS}, fingerprint FROM quote WHERE id = $1", id)
    if row and row["fingerprint"] not in (meaning, RECOVERED):
        raise id_conflict(id)
    return _quote(row) if row else None


async def find(db: Pool | Connection, ids: Collection[str], clause: str = "") -> dict[str, Quote]:
    rows = await db.fetch(f"SELECT {_COLUMNS} FROM quote WHERE id = ANY($1) {clause}", list(ids))
    return {quote.id: quote for quote in map(_quote, rows)}


async def answered(pool: Pool, ids: list[str]) -> dict[str, Quote]:
    return await find(pool, ids, "AND status <> 'pending'")


async def lock(tx: Connection, id: str) -> Quote:
    return found((await lock_all(tx, [id])).get(id), f"quote {id}")


async def lock_all(tx: Connection, ids: Collection[str]) -> dict[str, Quote]:
    return await find(tx, ids, "ORDER BY id FOR UPDATE")


async def end(tx: Connection, status: QuoteStatus, *quotes: tuple[str, str | None]) -> None:
    """Each is a quote's id, and the payment that used it."""
    await tx.execute(
        """
        UPDATE quote SET status = $1, payment = ended.payment
        FROM unnest($2::uuid[], $3::uuid[]) AS ended (id, payment) WHERE quote.id = ended.id
        """,
        *(status, *columns(quotes)),
    )


async def record(pool: Pool, answers: Sequence[Answer]) -> list[Quote]:
    """The quotes that these answers opened or refused. All are locked first, as by `lock_all`."""
    rows = await pool.fetch(
        """
        WITH locked AS (SELECT id FROM quote WHERE id = ANY($1::uuid[]) ORDER BY id FOR UPDATE)
        UPDATE quote q
        SET status = CASE WHEN a.code IS NULL THEN 'open' ELSE 'refused' END,
            code = a.code, detail = a.detail
        FROM unnest($1::uuid[], $2::text[], $3::text[]) AS a (id, code, detail)
        WHERE q.id = a.id AND q.status = 'pending' AND (SELECT count(*) FROM locked) > 0
        RETURNING body, status, q.code, q.detail, payment::text
        """,
        *columns((answer.payment, answer.code, answer.detail) for answer in answers),
    )
    return list(map(_quote, rows))


async def postpone_overdue(tx: Connection, limit: int) -> list[tuple[Quote, str]]:
    rows = await postpone(tx, "quote", f"{_COLUMNS}, traceparent", limit)
    return [(_quote(row), row["traceparent"]) for row in rows]


def _quote(row: Row) -> Quote:
    quote = json.decode(row["body"], type=Quote)
    quote.status, quote.code, quote.detail, quote.payment = row[1], row[2], row[3], row[4]
    if quote.status in ("pending", "open") and quote.expires_at <= datetime.now(UTC):
        quote.status = "expired"
    return quote
