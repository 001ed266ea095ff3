"""The SQL of a file's lines, which are stored, paid and counted a chunk at a time."""

from collections.abc import AsyncIterator, Mapping

from msgspec import json

from counterfoil.common import restores
from counterfoil.common.database import Connection, Pool, literal
from counterfoil.payments.rails.files.model import Begun, Line, Names, Work, unpack


async def insert(
    tx: Connection, file: str, first: int, size: int, lines: bytes, names: bytes | None
) -> None:
    """A chunk that was recovered without its names keeps its progress, and takes this text."""
    await tx.execute(
        """
        INSERT INTO file_chunk (file, first, size, awaited, lines, names)
        VALUES ($1, $2, $3, $3, $4, $5)
        ON CONFLICT (file, first) DO UPDATE SET lines = excluded.lines, names = excluded.names
        """,
        *(file, first, size, lines, names),
    )


async def each(
    db: Pool | Connection, file: str
) -> AsyncIterator[tuple[int, list[tuple[Line, Names]]]]:
    """Each chunk's first number and its lines, in order."""
    first = 0
    while row := await db.fetchrow(
        """
        SELECT first, lines, names FROM file_chunk
        WHERE file = $1 AND first > $2 ORDER BY first LIMIT 1
        """,
        *(file, first),
    ):
        first = row[0]
        yield first, unpack(row[1], row[2])


async def refuse_lines(
    tx: Connection, file: str, first: int, refusals: Mapping[int, tuple[str, str]]
) -> None:
    """Say that these lines are not to be paid, unless their chunk has been begun."""
    await tx.execute(
        """
        UPDATE file_chunk SET refusals = coalesce(refusals, '{}') || $3::jsonb
        WHERE file = $1 AND first = $2 AND begun_at IS NULL
        """,
        *(file, first, json.encode(refusals).decode()),
    )


def refusals_of(stored: str | None) -> dict[int, tuple[str, str]]:
    return json.decode(stored or "{}", type=dict[int, tuple[str, str]])


async def backlog(pool: Pool) -> tuple[bool, float | None]:
    """Whether any file is being paid, and the seconds until a chunk is to be counted."""
    row = await pool.fetchrow(
        """
        SELECT EXISTS (SELECT FROM file WHERE status = 'paying'),
               extract(epoch FROM (SELECT min(count_at) FROM file_chunk) - now())::float8
        """
    )
    assert row
    return row[0], row[1]


async def take_turn(tx: Connection) -> bool:
    """Until the transaction ends, which it does if its process dies or hangs."""
    return bool(await tx.fetchval("SELECT pg_try_advisory_xact_lock(hashtext('pay files'))"))


async def next_work(pool: Pool, most_in_flight: int) -> Work | None:
    """The first chunk that has not been begun, unless too many lines await the ledger.

    There is none while a restore is open, because the lost time may have dealt with the chunk.
    """
    row = await pool.fetchrow(
        f"""
        SELECT f.id::text, sender, rail, traceparent, received_at, c.*
        FROM (SELECT * FROM file WHERE status = 'paying' ORDER BY turn) f, LATERAL (
            SELECT first, lines, names, refusals FROM file_chunk
            WHERE file = f.id AND begun_at IS NULL ORDER BY first LIMIT 1
        ) c
        WHERE NOT {restores.OPEN} AND $1 > (
            SELECT coalesce(sum(size), 0) FROM file_chunk
            WHERE count_at IS NOT NULL AND in_flight IS NOT NULL
        )
        ORDER BY turn LIMIT 1
        """,
        most_in_flight,
    )
    if row is None:
        return None
    file, sender, rail, traceparent, received_at, first, lines, names, refusals = row
    content = unpack(lines, names), refusals_of(refusals)
    return Work(file, sender, rail, traceparent, received_at, first, *content)


async def mark_begun(db: Pool | Connection, file: str, first: int, begun: Begun) -> None:
    await db.execute(
        """
        UPDATE file_chunk
        SET begun_at = clock_timestamp(), count_at = clock_timestamp(), in_flight = $3,
            payments = $4::text::uuid[], scheduled = $5::text::boolean[], refusals = $6,
            made_from = $7, made_to = $8
        WHERE file = $1 AND first = $2 AND begun_at IS NULL
        """,
        file,
        first,
        begun.in_flight,
        literal(begun.payments),
        literal(begun.scheduled),
        json.encode(begun.refusals).decode() if begun.refusals else None,
        min(begun.made_at, default=None),
        max(begun.made_at, default=None),
    )


async def count_outcomes(pool: Pool) -> None:
    """Count the chunks that are due. The older one is, the longer until it is due again."""
    await pool.execute(
        """
        WITH due AS MATERIALIZED (
            SELECT file, first,
                   -- The ledger answers in order, so one payment tells of those before it.
                   coalesce((SELECT status = 'pending' AND due_at IS NOT NULL
                             FROM payment WHERE id = in_flight), false) AS flying,
                   now() + least(interval '10 ms' + (now() - begun_at) / 20, '1 min') AS again
            FROM file_chunk WHERE count_at <= now() ORDER BY count_at LIMIT 20
        ), put_off AS (
            UPDATE file_chunk c SET count_at = least(again, now() + interval '1 s')
            FROM due WHERE (c.file, c.first) = (due.file, due.first) AND flying
        )
        UPDATE file_chunk c
        SET in_flight = NULL, (awaited, completed, failed, attention, count_at) = (
            SELECT count(*) FILTER (WHERE status = 'pending' AND NOT later),
                   count(*) FILTER (WHERE status = 'completed'),
                   count(*) FILTER (WHERE status IS NULL OR status IN ('failed', 'returned')),
                   count(*) FILTER (WHERE status = 'needs_attention'),
                   CASE WHEN bool_or(status IN ('pending', 'needs_attention')) THEN again END
            FROM (
                SELECT later, (SELECT status FROM payment p WHERE p.id = line.id)
                FROM unnest(c.payments, c.scheduled) AS line (id, later) OFFSET 0
            ) lines
        )
        FROM due WHERE (c.file, c.first) = (due.file, due.first) AND NOT flying
        """
    )


async def end_files(pool: Pool) -> list[str]:
    rows = await pool.fetch(
        """
        UPDATE file f SET status = 'done', ended_at = clock_timestamp()
        WHERE status = 'paying'
          AND (SELECT true FROM file_chunk WHERE file = f.id AND awaited > 0 LIMIT 1) IS NULL
        RETURNING id::text
        """
    )
    return [row[0] for row in rows]
