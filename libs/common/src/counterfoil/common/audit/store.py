from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.audit.model import AuditQuery, Kind, Source
from counterfoil.common.database import Connection, Pool

# The most rows of one table that a page looks at.
SCAN = 5000

Moment = tuple[datetime, str]
LAST_ID, FIRST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff", "00000000-0000-0000-0000-000000000000"


@dataclass(slots=True)
class Seen:
    """A row. It has no `fields` if it only marks where the scan had to stop."""

    source: Source
    at: datetime
    key: str
    fields: list[str] | None
    ends_scan: bool


async def record(
    tx: Connection | Pool,
    kind: Kind,
    actor: str,
    action: str,
    subject: str,
    label: str | None = None,
    detail: str | None = None,
) -> None:
    """For a write whose own rows do not keep who made it. Call it in that write's transaction."""
    await tx.execute(
        """
        INSERT INTO deed (kind, actor, action, subject, label, detail)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        *(kind, actor, action, subject, label, detail),
    )


def recorded(kind: Kind) -> Source:
    fields = "t.action", "t.subject", "t.label", "t.detail"
    return Source(kind, "deed", *fields, at="t.at", where=f"t.kind = '{kind}'")


async def by_time(
    tx: Connection, source: Source, query: AuditQuery, before: Moment | None
) -> list[Seen]:
    bounds = f"""
        ({source.at}, {source.id}) < (coalesce($3::timestamptz, 'infinity'), $4::uuid)
        AND {source.at} >= coalesce($5::timestamptz, '-infinity')
    """
    start = before or (query.until, FIRST_ID)
    order = f"{source.at} DESC, {source.id} DESC"
    return await _scan(tx, source, query, source.id, order, bounds, *start, query.since)


async def by_number(
    tx: Connection, source: Source, query: AuditQuery, before: int | None
) -> list[Seen]:
    if before is None:
        before = await _first_from(tx, source, query.until) if query.until else 2**63 - 1
    lowest = await _first_from(tx, source, query.since) if query.since else 0
    bounds = "t.number < $3 AND t.number >= $4"
    return await _scan(tx, source, query, "t.number", "t.number DESC", bounds, before, lowest)


async def _scan(
    tx: Connection,
    it: Source,
    query: AuditQuery,
    key: str,
    order: str,
    bounds: str,
    *values: object,
) -> list[Seen]:
    wanted = f"{it.only} AND ($1::text IS NULL OR {it.made_by or f'{it.actor} = $1'})"
    fields = ", ".join(
        f"({f})::text" for f in (it.actor, it.action, it.subject, it.label, it.detail)
    )
    rows = await tx.fetch(
        f"""
        SELECT {it.at}, {key}::text, CASE WHEN {wanted} THEN ARRAY[{fields}] END, nth = {SCAN}
        FROM (
            SELECT *, row_number() OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) AS nth
            FROM {it.table} t WHERE {it.where} AND {bounds} ORDER BY {order} LIMIT {SCAN}
        ) t
        WHERE nth = {SCAN} OR {wanted} ORDER BY {order} LIMIT $2
        """,
        *(query.actor, query.fetch, *values),
    )
    return [Seen(it, *row) for row in rows]


async def _first_from(tx: Connection, source: Source, moment: datetime) -> int:
    """A binary search for the number that divides what came before a moment from the rest."""
    number: int = await tx.fetchval(
        f"""
        WITH RECURSIVE search (low, high) AS (
            SELECT 0::bigint, coalesce(max(number), 0) + 1 FROM {source.table}
            UNION ALL
            SELECT CASE WHEN early THEN middle + 1 ELSE low END,
                   CASE WHEN early THEN high ELSE middle END
            FROM search
            CROSS JOIN LATERAL (SELECT (low + high) / 2 AS middle) halfway
            LEFT JOIN LATERAL (
                SELECT {source.at} < $1 AS early FROM {source.table} t
                WHERE number >= middle ORDER BY number LIMIT 1
            ) probe ON true
            WHERE low < high
        )
        SELECT max(low) FROM search
        """,
        moment,
    )
    return number
