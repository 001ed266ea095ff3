"""The save-points. Whoever changes one with its payment locks the payment first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from counterfoil.common import restores
from counterfoil.common.database import Connection, Pool, columns
from counterfoil.common.messages.payments import Payment
from counterfoil.payments.rails.model import Action, Patience, Verdict


@dataclass(slots=True)
class Dispatch:
    key: str
    payment: str
    action: Action
    created_at: datetime
    sends: int
    tries: int
    heard: bool
    once_heard: bool
    counted: bool
    verdict: Verdict | None
    by_person: bool
    lapsed: bool
    unattended: bool


_COLUMNS = """
    d.key::text, d.payment::text, d.action, d.created_at, d.sends, d.tries, d.heard, d.once_heard,
    d.counted, d.verdict, d.by_person, d.lapsed, d.unattended
"""


async def insert(tx: Connection, payments: Sequence[Payment]) -> None:
    await tx.execute(
        """
        INSERT INTO dispatch (key, payment, rail, action)
        SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[])
        """,
        *columns((p.steps[-1].id, p.id, p.rail, p.kind) for p in payments),
    )


async def doubt(tx: Connection, payments: Sequence[Payment]) -> None:
    """A copy may have left at any time since each could begin, so the next try is a question.

    One whose parties were lost can never be sent, and is only asked about.
    """
    if not payments:
        return
    await tx.execute(
        """
        UPDATE dispatch d
        SET heard = true, sends = greatest(sends, 1), tries = 0, last_sent_at = now(),
            due_at = CASE WHEN due_at IS NOT NULL THEN now() END,
            first_sent_at = CASE WHEN EXISTS (SELECT FROM party WHERE id = n.payment)
                THEN coalesce(first_sent_at, n.earliest) ELSE 'epoch' END
        FROM unnest($1::uuid[], $2::timestamptz[]) AS n (payment, earliest)
        WHERE d.payment = n.payment AND d.verdict IS NULL
        """,
        *columns((p.id, max(p.created_at, p.execute_at or p.created_at)) for p in payments),
    )


async def due(pool: Pool, rail: str, limit: int) -> list[Dispatch]:
    """None while a restore holds the rails."""
    rows = await pool.fetch(
        f"""
        SELECT {_COLUMNS} FROM dispatch d
        WHERE rail = $1 AND due_at <= now() AND NOT {restores.OPEN} ORDER BY due_at LIMIT $2
        """,
        rail,
        limit,
    )
    return [Dispatch(*row) for row in rows]


async def claim(
    pool: Pool, keys: Collection[str], patience: Patience
) -> list[tuple[Dispatch, bool]]:
    """Count a try, and say whether it is a send. If we die now, it is due again after its pause."""
    rows = await pool.fetch(
        f"""
        WITH taken AS (
            SELECT key, NOT heard AND coalesce(first_sent_at > now() - $2::interval, true) AS send
            FROM dispatch
            WHERE key = ANY($1) AND due_at <= now() AND tries < cardinality($4::float8[])
              AND NOT unattended
            FOR UPDATE SKIP LOCKED
        )
        UPDATE dispatch d
        SET tries = tries + 1, sends = sends + send::int,
            first_sent_at = coalesce(first_sent_at, now()),
            last_sent_at = CASE WHEN send THEN now() ELSE last_sent_at END,
            lapsed = NOT send AND coalesce(last_sent_at <= now() - $5::interval, false),
            due_at = now() + make_interval(secs => $3::float8 + $4[tries + 1])
        FROM taken WHERE d.key = taken.key
        RETURNING {_COLUMNS}, send
        """,
        list(keys),
        # A send must arrive within the key's lifetime, and not only leave within it.
        patience.key_lifetime - timedelta(seconds=patience.deadline),
        patience.deadline,
        list(patience.pauses),
        patience.key_lifetime,
    )
    claimed = [(Dispatch(*row[:-1]), row[-1]) for row in rows]
    return sorted(claimed, key=lambda pair: pair[0].created_at)


async def postpone(pool: Pool, waits: Sequence[tuple[str, int, float]]) -> None:
    """Each is a key, the try that has just ended, and the seconds to wait."""
    await pool.execute(
        """
        UPDATE dispatch d SET due_at = now() + make_interval(secs => n.seconds)
        FROM unnest($1::uuid[], $2::int[], $3::float8[]) AS n (key, tries, seconds)
        WHERE d.key = n.key AND d.tries = n.tries AND d.due_at IS NOT NULL
        """,
        *columns(sorted(waits)),
    )


async def park(tx: Connection, keys: Collection[str], tries: int) -> list[str]:
    """The payments of those that are still due, with no try left."""
    rows = await tx.fetch(
        """
        UPDATE dispatch SET due_at = NULL
        WHERE key = ANY($1) AND due_at <= now() AND tries >= $2 AND NOT unattended
        RETURNING payment::text
        """,
        list(keys),
        tries,
    )
    return [row[0] for row in rows]


async def restart(tx: Connection, payments: Collection[str]) -> None:
    await tx.execute(
        """
        UPDATE dispatch SET tries = 0, due_at = clock_timestamp(), unattended = false
        WHERE payment = ANY($1)
        """,
        list(payments),
    )


async def withdraw(tx: Connection, payment: str) -> bool:
    """True only if no copy has left, or ever will."""
    return bool(
        await tx.fetch(
            "DELETE FROM dispatch WHERE payment = $1 AND sends = 0 AND NOT once_heard RETURNING 1",
            payment,
        )
    )


async def decide(tx: Connection, payment: str, verdict: Verdict) -> bool:
    """Gives whether a copy may have left. None leaves after this."""
    sent: bool = await tx.fetchval(
        """
        UPDATE dispatch SET verdict = $2, by_person = true, due_at = NULL WHERE payment = $1
        RETURNING sends > 0 OR once_heard
        """,
        payment,
        verdict,
    )
    return sent


async def find(
    db: Pool | Connection, rail: str, keys: Collection[str], clause: str = ""
) -> dict[str, Dispatch]:
    rows = await db.fetch(
        f"SELECT {_COLUMNS} FROM dispatch d WHERE key = ANY($2) AND rail = $1 {clause}",
        rail,
        list(keys),
    )
    return {row[0]: Dispatch(*row) for row in rows}


async def lock(tx: Connection, rail: str, keys: Collection[str]) -> dict[str, Dispatch]:
    return await find(tx, rail, keys, "ORDER BY key FOR UPDATE")


async def update(tx: Connection, dispatches: Collection[Dispatch]) -> None:
    await tx.execute(
        """
        UPDATE dispatch d
        SET heard = n.heard, once_heard = n.once_heard, counted = n.counted, verdict = n.verdict,
            by_person = n.by_person, due_at = CASE WHEN n.verdict IS NULL THEN due_at END
        FROM unnest($1::uuid[], $2::bool[], $3::bool[], $4::bool[], $5::text[], $6::bool[])
            AS n (key, heard, once_heard, counted, verdict, by_person)
        WHERE d.key = n.key
        """,
        *columns(
            (d.key, d.heard, d.once_heard, d.counted, d.verdict, d.by_person) for d in dispatches
        ),
    )


async def keys_of(pool: Pool, payments: Collection[str]) -> dict[str, str]:
    rows = await pool.fetch(
        "SELECT payment::text, key::text FROM dispatch WHERE payment = ANY($1)", list(payments)
    )
    return {row[0]: row[1] for row in rows}
