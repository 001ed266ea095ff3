"""The SQL of files. That of their lines is in `chunks` and `outcomes`."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import json

from counterfoil.common.database import Connection, Pool, Row
from counterfoil.common.vocabulary import FileStatus
from counterfoil.payments.iso20022.pain001 import Defect
from counterfoil.payments.rails.files.model import Arrival, Claim, Counts, File, Findings

_FILES = """
    SELECT f.id::text, status, sender, door, name, format, message_id, f.lines, totals, problems,
           problem_count, received_at, ended_at, c.*
    FROM file f, LATERAL (
        SELECT coalesce(sum(size - completed - failed - attention), 0) AS pending,
               coalesce(sum(completed), 0) AS completed, coalesce(sum(failed), 0) AS failed,
               coalesce(sum(attention), 0) AS attention
        FROM file_chunk WHERE file = f.id
    ) c
"""


async def insert(
    tx: Connection, id: str, arrival: Arrival, found: Findings, rail: str, status: FileStatus
) -> datetime | None:
    """When it was received, or None if the id is taken."""
    received_at: datetime | None = await tx.fetchval(
        """
        INSERT INTO file (
            id, status, sender, door, name, traceparent, rail, format, message_id, digest, lines,
            totals, problems, problem_count, dated_digest, undated_digest, ended_at
        )
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
                CASE WHEN $2 = 'refused' THEN clock_timestamp() END)
        ON CONFLICT DO NOTHING RETURNING received_at
        """,
        *(id, status, arrival.sender, arrival.door, arrival.name, arrival.traceparent, rail),
        *(found.format, found.message_id, found.digest, found.lines),
        json.encode(found.totals).decode(),
        json.encode(found.defects.kept).decode(),
        *(found.defects.count, found.dated_digest, found.undated_digest),
    )
    return received_at


async def decimals(pool: Pool) -> dict[str, int]:
    return {row[0]: row[1] for row in await pool.fetch("SELECT code, decimals FROM asset")}


async def digest(pool: Pool, id: str) -> str | None:
    found: str | None = await pool.fetchval("SELECT digest FROM file WHERE id = $1", id)
    return found


async def find(pool: Pool, id: str) -> File | None:
    row = await pool.fetchrow(f"{_FILES} WHERE f.id = $1", id)
    return _file(row) if row else None


async def ended(pool: Pool, ids: list[str]) -> dict[str, File]:
    rows = await pool.fetch(f"{_FILES} WHERE f.id = ANY($1) AND ended_at IS NOT NULL", ids)
    return {row["id"]: _file(row) for row in rows}


async def page(
    pool: Pool,
    status: FileStatus | None,
    sender: str | None,
    before: tuple[datetime, str] | None,
    limit: int,
) -> list[File]:
    """Newest first."""
    rows = await pool.fetch(
        f"""
        {_FILES}
        WHERE (received_at, f.id) < (coalesce($1::timestamptz, 'infinity'), $2::uuid)
          AND status = coalesce($3, status) AND sender = coalesce($4, sender)
        ORDER BY received_at DESC, f.id DESC LIMIT $5
        """,
        *(before or (None, None)),
        status,
        sender,
        limit,
    )
    return [_file(row) for row in rows]


async def lead(session: Connection, work: str) -> bool:
    """Whether this session is the one that collects from SFTP servers, until it ends."""
    query = "SELECT pg_try_advisory_lock(hashtext($1))"
    return bool(await session.fetchval(query, work, timeout=10))


async def claimed(pool: Pool, ids: Sequence[str]) -> dict[str, Claim]:
    rows = await pool.fetch(
        """
        SELECT c.id::text, f.id::text, status, checksum
        FROM file_claim c JOIN file f ON f.id = c.file WHERE c.id = ANY($1)
        """,
        ids,
    )
    return {id: Claim(*rest) for id, *rest in rows}


async def claim(pool: Pool, id: str, claim: Claim) -> None:
    await pool.execute(
        "INSERT INTO file_claim VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        *(id, claim.file, claim.checksum),
    )


async def erase(pool: Pool, days: int) -> None:
    """A problem's words go too: they may quote a cell."""
    while await pool.fetchval(
        """
        WITH old AS (
            UPDATE file SET erased = true, name = NULL, problems = (
                SELECT coalesce(jsonb_agg(problem || '{"detail": "erased"}'), '[]')
                FROM jsonb_array_elements(problems) problem
            )
            WHERE id = ANY(ARRAY(
                SELECT id FROM file
                WHERE NOT erased AND received_at < now() - make_interval(days => $1)
                  AND status NOT IN ('paying', 'interrupted')
                LIMIT 20
            ))
            RETURNING id
        ), chunks AS (
            UPDATE file_chunk SET names = NULL WHERE file = ANY(ARRAY(SELECT id FROM old))
        )
        SELECT count(*) FROM old
        """,
        days,
    ):
        pass


def _file(row: Row) -> File:
    return File(
        id=row["id"],
        status=row["status"],
        sender=row["sender"],
        door=row["door"],
        name=row["name"],
        format=row["format"],
        message_id=row["message_id"],
        lines=row["lines"],
        totals=json.decode(row["totals"]),
        counts=Counts(row["pending"], row["completed"], row["failed"], row["attention"]),
        problems=json.decode(row["problems"], type=list[Defect]),
        problem_count=row["problem_count"],
        received_at=row["received_at"],
        ended_at=row["ended_at"],
    )
