"""The SQL of endpoints and their secrets."""

from dataclasses import dataclass
from datetime import datetime

from msgspec import json

from counterfoil.common.audit import store as audit
from counterfoil.common.database import Connection, Pool
from counterfoil.common.vocabulary import EndpointStatus
from counterfoil.payments.webhooks.model import Endpoint, EndpointRequest

_COLUMNS = """
    id::text, url, types, description, status, actor, created_at, changed_by, changed_at,
    CASE WHEN resting_until > now() THEN resting_until END
"""
_MOST_SECRETS = 5


@dataclass(slots=True)
class Minted:
    fingerprint: bytes
    actor: str
    # None once a repeat of its request can no longer be a retry.
    secret: str | None


async def hold_events(tx: Connection) -> None:
    """Wait for those who are writing events, and keep others out until this commits.

    Payments queue behind the wait, so it is short.
    """
    await tx.execute(
        """
        SET LOCAL lock_timeout = '2s';
        SELECT pg_advisory_xact_lock(hashtext('webhooks ' || current_schema()))
        """
    )


async def lock(tx: Connection, id: str) -> None:
    await tx.execute("SELECT FROM webhook_endpoint WHERE id = $1 FOR NO KEY UPDATE", id)


async def insert(tx: Connection, id: str, request: EndpointRequest, actor: str) -> None:
    await tx.execute(
        """
        INSERT INTO webhook_endpoint (id, url, types, description, actor)
        VALUES ($1, $2, $3, $4, $5)
        """,
        id,
        request.url,
        request.types and sorted(set(request.types)),
        request.description,
        actor,
    )


async def find(source: Connection | Pool, id: str) -> Endpoint | None:
    row = await source.fetchrow(f"SELECT {_COLUMNS} FROM webhook_endpoint WHERE id = $1", id)
    return Endpoint(*row) if row else None


async def page(pool: Pool, after: tuple[datetime, str] | None, limit: int) -> list[Endpoint]:
    rows = await pool.fetch(
        f"""
        SELECT {_COLUMNS} FROM webhook_endpoint AS it
        WHERE $1::timestamptz IS NULL OR (created_at, it.id) > ($1, $2)
        ORDER BY created_at, it.id LIMIT $3
        """,
        *(after or (None, None)),
        limit,
    )
    return [Endpoint(*row) for row in rows]


async def count_enabled(tx: Connection) -> int:
    count: int = await tx.fetchval("SELECT count(*) FROM webhook_endpoint WHERE status = 'enabled'")
    return count


async def types_of(tx: Connection, ids: set[str]) -> dict[str, list[str] | None]:
    rows = await tx.fetch("SELECT id::text, types FROM webhook_endpoint WHERE id = ANY($1)", ids)
    return {row[0]: row[1] for row in rows}


async def set_status(tx: Connection, id: str, status: EndpointStatus, actor: str) -> None:
    changed = await tx.fetchval(
        """
        UPDATE webhook_endpoint
        SET status = $2, changed_by = $3, changed_at = now(), resting_until = NULL
        WHERE id = $1 AND status <> $2 RETURNING true
        """,
        id,
        status,
        actor,
    )
    if changed:
        await audit.record(tx, "settings", actor, f"webhook_{status}", id)


async def rest(pool: Pool, id: str, seconds: float) -> None:
    await pool.execute(
        """
        UPDATE webhook_endpoint
        SET resting_until = greatest(resting_until, now() + make_interval(secs => $2))
        WHERE id = $1
        """,
        id,
        seconds,
    )


async def wake(pool: Pool, id: str) -> None:
    await pool.execute("UPDATE webhook_endpoint SET resting_until = NULL WHERE id = $1", id)


async def minted(source: Connection | Pool, id: str) -> Minted | None:
    row = await source.fetchrow(
        """
        SELECT fingerprint, actor, CASE WHEN created_at > now() - interval '5 minutes'
            AND expires_at = 'infinity' THEN secret END
        FROM webhook_secret WHERE id = $1
        """,
        id,
    )
    return Minted(*row) if row else None


async def add_secret(tx: Connection, id: str, endpoint: str, it: Minted, overlap: int) -> None:
    """Earlier secrets end within `overlap` seconds."""
    await tx.execute(
        """
        WITH earlier AS (
            UPDATE webhook_secret SET expires_at = now() + make_interval(secs => $6)
            WHERE endpoint = $2 AND expires_at > now() + make_interval(secs => $6)
        )
        INSERT INTO webhook_secret (id, endpoint, fingerprint, secret, actor)
        VALUES ($1, $2, $3, $4, $5)
        """,
        id,
        endpoint,
        it.fingerprint,
        it.secret,
        it.actor,
        overlap,
    )


async def secrets_of(pool: Pool, endpoint: str) -> list[str]:
    """Newest first."""
    rows = await pool.fetch(
        """
        SELECT secret FROM webhook_secret WHERE endpoint = $1 AND expires_at > now()
        ORDER BY created_at DESC LIMIT $2
        """,
        endpoint,
        _MOST_SECRETS,
    )
    return [row[0] for row in rows]


async def with_work(pool: Pool) -> tuple[bool, bool, dict[str, str]]:
    """Whether there is a backlog, whether any is enabled, and the URL of each with work due."""
    ((backlog, enabled, due),) = await pool.fetch(
        """
        SELECT (SELECT min(id) FROM webhook_backlog) IS NOT NULL, count(*) > 0,
               json_object_agg(id, url) FILTER (
                   WHERE coalesce(resting_until <= now(), true) AND EXISTS (
                       SELECT FROM webhook_delivery
                       WHERE endpoint = it.id AND status = 'pending' AND due_at <= now()
                   )
               )
        FROM webhook_endpoint AS it WHERE status = 'enabled'
        """
    )
    return backlog, enabled, json.decode(due or "{}")
