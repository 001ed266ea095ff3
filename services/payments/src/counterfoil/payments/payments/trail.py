"""The personal side of a payment: who it is between, and what rails and people said about it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec import json

from counterfoil.common.database import Connection, Pool, columns, literal, transaction
from counterfoil.payments.rails.model import Note, Parties

# The summary of a resolution that a restore lost. Its reason is free text, so no event has it.
RECOVERED_RESOLUTION = "resolved before a restore, which lost the reason"

_ERASED_AT_ONCE = 5000
_UNFINISHED = "SELECT FROM payment WHERE id = {} AND status IN ('pending', 'needs_attention')"

_parties = json.Decoder(Parties).decode


@dataclass(slots=True)
class Remark:
    payment: str
    actor: str
    note: Note
    request: str | None = None


@dataclass(slots=True)
class TrailLine:
    """`body` is a rail's message. It is erased after its retention."""

    number: int
    at: datetime
    actor: str
    summary: str
    body: str | None


async def add_parties(tx: Connection, parties: Mapping[str, Parties], kept_from: datetime) -> None:
    await tx.execute(
        """
        INSERT INTO party (id, parties, known_as, created_at)
        SELECT *, $4 FROM unnest($1::text::uuid[], $2::bytea[], $3::text[]::jsonb[])
        """,
        literal(list(parties)),
        list(map(json.encode, parties.values())),
        [_known_as(each) for each in parties.values()],
        kept_from,
    )


def _known_as(parties: Parties) -> str | None:
    references = [reference.upper() for reference in parties.references.values()]
    return json.encode(references).decode() if references else None


async def parties_of(db: Pool | Connection, ids: Collection[str]) -> dict[str, Parties]:
    rows = await db.fetch("SELECT id::text, parties FROM party WHERE id = ANY($1)", list(ids))
    return {row[0]: _parties(row[1]) for row in rows}


async def add(db: Pool | Connection, remarks: Sequence[Remark]) -> None:
    await db.execute(
        """
        INSERT INTO trail (payment, request, actor, summary, body)
        SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::text[])
        """,
        *columns(
            (r.payment, r.request, r.actor, _storable(r.note.summary), _storable(r.note.body))
            for r in remarks
        ),
    )


async def recorded(tx: Connection, request: str) -> tuple[str, str] | None:
    """The payment and the summary that a request left."""
    row = await tx.fetchrow("SELECT payment::text, summary FROM trail WHERE request = $1", request)
    return (row[0], row[1]) if row else None


async def page(pool: Pool, payment: str, after: int | None, limit: int) -> list[TrailLine]:
    rows = await pool.fetch(
        """
        SELECT number, at, actor, summary, body FROM trail
        WHERE payment = $1 AND number > $2 ORDER BY number LIMIT $3
        """,
        *(payment, after or 0, limit),
    )
    return [TrailLine(*row) for row in rows]


async def erase(pool: Pool, days: int) -> None:
    """Forget the names and messages that are past their retention, unless a payment needs them."""
    while await _erase_some(pool, days):
        pass


async def _erase_some(pool: Pool, days: int) -> bool:
    async with transaction(pool) as tx:
        parties = await tx.fetch(
            f"""
            UPDATE party SET erased = true, parties = convert_to(
                jsonb_build_object(
                    'references', convert_from(parties, 'utf8')::jsonb -> 'references'
                )::text, 'utf8')
            WHERE id = ANY(array(
                SELECT id FROM party
                WHERE NOT erased AND created_at < now() - make_interval(days => $1)
                  AND NOT EXISTS ({_UNFINISHED.format("party.id")})
                LIMIT {_ERASED_AT_ONCE} FOR UPDATE SKIP LOCKED
            ))
            RETURNING 1
            """,
            days,
        )
        bodies = await tx.fetch(
            f"""
            UPDATE trail SET body = NULL
            WHERE (payment, number) IN (
                SELECT payment, number FROM trail
                WHERE body IS NOT NULL AND at < now() - make_interval(days => $1)
                  AND NOT EXISTS ({_UNFINISHED.format("trail.payment")})
                LIMIT {_ERASED_AT_ONCE} FOR UPDATE SKIP LOCKED
            )
            RETURNING 1
            """,
            days,
        )
    return bool(parties or bodies)


def _storable(text: str | None) -> str | None:
    """A rail's message must not be lost over a NUL, which PostgreSQL's text cannot hold."""
    return text and text.replace("\0", "\N{REPLACEMENT CHARACTER}")
