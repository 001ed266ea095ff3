from dataclasses import dataclass
from datetime import timedelta

from counterfoil.common.database import Connection, Pool

_SESSIONS_A_PERSON = 20


@dataclass
class Stored:
    tokens: bytes
    unused_for: timedelta
    staff_version: int


async def add(tx: Connection, id: bytes, subject: str, tokens: bytes, life: timedelta) -> None:
    await tx.execute(
        """
        INSERT INTO console_session (id, subject, tokens, ends_at)
        VALUES ($1, $2, $3, now() + $4::interval)
        """,
        *(id, subject, tokens, life),
    )


async def remove_stale(tx: Connection, subject: str, idle: timedelta) -> None:
    """Done at each sign-in, so that an idle system has no chore."""
    await tx.execute("DELETE FROM console_session WHERE used_at < now() - $1::interval", idle)
    await tx.execute(
        """
        DELETE FROM console_session WHERE id IN (
            SELECT id FROM console_session WHERE subject = $1 ORDER BY used_at DESC OFFSET $2)
        """,
        subject,
        _SESSIONS_A_PERSON,
    )


async def take_turn(tx: Connection) -> None:
    """Sign-ins queue, so that versions of `staff` commit in order and sweeps cannot deadlock."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('console sign-in'))")


async def find(pool: Pool, id: bytes, idle: timedelta) -> Stored | None:
    row = await pool.fetchrow(
        """
        SELECT tokens, now() - used_at, (SELECT coalesce(max(version), 0) FROM staff)
        FROM console_session WHERE id = $1 AND ends_at > now() AND now() - used_at < $2
        """,
        id,
        idle,
    )
    return Stored(*row) if row else None


async def mark_used(pool: Pool, id: bytes) -> None:
    await pool.execute("UPDATE console_session SET used_at = now() WHERE id = $1", id)


async def claim_renewal(pool: Pool, id: bytes, tokens: bytes, lease: timedelta) -> bool:
    """False if another request has the claim, or has replaced these tokens already."""
    return bool(
        await pool.fetchval(
            """
            UPDATE console_session SET renewing_until = now() + $3::interval
            WHERE id = $1 AND tokens = $2 AND renewing_until < now() RETURNING true
            """,
            *(id, tokens, lease),
        )
    )


async def end_renewal(pool: Pool, id: bytes, tokens: bytes) -> None:
    await pool.execute(
        "UPDATE console_session SET tokens = $2, renewing_until = '-infinity' WHERE id = $1",
        id,
        tokens,
    )


async def remove(pool: Pool, id: bytes) -> bytes | None:
    tokens: bytes | None = await pool.fetchval(
        "DELETE FROM console_session WHERE id = $1 RETURNING tokens", id
    )
    return tokens


async def name(tx: Connection, subject: str, name: str) -> None:
    await tx.execute(
        """
        INSERT INTO staff SELECT $1, $2, coalesce(max(version), 0) + 1 FROM staff
        ON CONFLICT (subject) DO UPDATE SET name = $2, version = excluded.version
        WHERE staff.name <> $2
        """,
        subject,
        name,
    )


async def names_after(pool: Pool, version: int) -> dict[str, str]:
    rows = await pool.fetch("SELECT subject, name FROM staff WHERE version > $1", version)
    return {row["subject"]: row["name"] for row in rows}
