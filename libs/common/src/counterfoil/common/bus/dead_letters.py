"""Records that a consumer could not handle, kept whole with the cause."""

from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.database import Pool, Row
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.envelope import Record
from counterfoil.common.vocabulary import LetterStatus

_PREVIEW_BYTES = 2000


@dataclass(slots=True)
class DeadLetter:
    """`preview` is the start of the record's value, with bytes that are not UTF-8 escaped."""

    id: str
    consumer: str
    topic: str
    partition: int | None
    offset: int | None
    preview: str
    cause: str
    status: LetterStatus
    parked_at: datetime
    closed_by: str | None
    closed_at: datetime | None


_COLUMNS = f"""
    id::text, consumer, topic, partition, "offset", substr(value, 1, {_PREVIEW_BYTES}) AS preview,
    cause, status, parked_at, closed_by, closed_at
"""


async def park(pool: Pool, consumer: str, record: Record, cause: str) -> None:
    await pool.execute(
        """
        INSERT INTO dead_letter (
            id, consumer, topic, partition, "offset", key, value, header_names, header_values, cause
        )
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING
        """,
        derive_id("dead letter", consumer, fingerprint(repr(record)).hex()),
        consumer,
        record.topic,
        record.partition,
        record.offset,
        record.key,
        record.value,
        [name.encode() for name, _ in record.headers],
        [value for _, value in record.headers],
        cause.replace("\0", "\\x00"),
    )


async def page(
    pool: Pool, status: LetterStatus, after: tuple[datetime, str] | None, limit: int
) -> list[DeadLetter]:
    """Oldest first, which is the order to replay them in."""
    rows = await pool.fetch(
        f"""
        SELECT {_COLUMNS} FROM dead_letter
        WHERE status = $1
          AND (parked_at, id) > (coalesce($2::timestamptz, '-infinity'), $3::uuid)
        ORDER BY parked_at, dead_letter.id LIMIT $4
        """,
        status,
        *(after or (None, None)),
        limit,
    )
    return [_dead_letter(row) for row in rows]


async def find(pool: Pool, id: str) -> tuple[DeadLetter, Record] | None:
    row = await pool.fetchrow(
        f"""
        SELECT {_COLUMNS}, key, value, header_names, header_values
        FROM dead_letter WHERE id = $1
        """,
        id,
    )
    if row is None:
        return None
    headers = list(zip(map(bytes.decode, row["header_names"]), row["header_values"], strict=True))
    return _dead_letter(row), Record(row["topic"], row["key"], row["value"], headers)


async def close(pool: Pool, id: str, status: LetterStatus, actor: str) -> DeadLetter:
    rows = await pool.fetch(
        f"""
        UPDATE dead_letter SET status = $2, closed_by = $3, closed_at = now()
        WHERE id = $1 RETURNING {_COLUMNS}
        """,
        id,
        status,
        actor,
    )
    return _dead_letter(rows[0])


async def erase_closed(pool: Pool, consumer: str, days: int) -> None:
    """For records that hold personal data. One that is still parked is kept whole."""
    await pool.execute(
        """
        UPDATE dead_letter SET key = NULL, value = NULL, header_names = '{}', header_values = '{}'
        WHERE status IN ('replayed', 'discarded') AND consumer = $1 AND value IS NOT NULL
          AND closed_at < now() - make_interval(days => $2)
        """,
        consumer,
        days,
    )


def _dead_letter(row: Row) -> DeadLetter:
    letter = DeadLetter(*row[:11])
    letter.preview = (row["preview"] or b"").decode(errors="backslashreplace")
    return letter
