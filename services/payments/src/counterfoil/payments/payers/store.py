"""The dispatches that wait for their payer's name, and the name once it is known."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import json

from counterfoil.common.database import Connection, Pool
from counterfoil.payments.rails.model import Parties

_UNNAMED = "payment = ANY($1) AND NOT payer_named AND verdict IS NULL"


@dataclass(slots=True)
class Unnamed:
    payment: str
    # A restore lost a time in which the rail may have been sent it.
    may_have_left: bool


async def unnamed(pool: Pool, payments: Collection[str]) -> list[str]:
    rows = await pool.fetch(f"SELECT payment::text FROM dispatch WHERE {_UNNAMED}", list(payments))
    return [row[0] for row in rows]


async def lock_unnamed(tx: Connection, payments: Collection[str]) -> list[Unnamed]:
    rows = await tx.fetch(
        f"""
        SELECT payment::text, sends > 0 OR once_heard FROM dispatch WHERE {_UNNAMED}
        ORDER BY key FOR UPDATE
        """,
        list(payments),
    )
    return [Unnamed(*row) for row in rows]


async def count_query(tx: Connection, payments: Collection[str]) -> dict[str, int]:
    """By payment, how many queries there have now been. Each is due again in 5 to 60 seconds."""
    rows = await tx.fetch(
        f"""
        UPDATE dispatch
        SET payer_queries = payer_queries + 1,
            due_at = now() + least(payer_queries + 1, 12) * interval '5 seconds'
        WHERE key = ANY(array(
            SELECT key FROM dispatch WHERE {_UNNAMED} AND due_at <= now() FOR UPDATE SKIP LOCKED
        ))
        RETURNING payment::text, payer_queries
        """,
        list(payments),
    )
    return {row[0]: row[1] for row in rows}


async def save_names(tx: Connection, parties: Mapping[str, Parties]) -> None:
    await tx.execute(
        """
        UPDATE party SET parties = n.parties
        FROM unnest($1::uuid[], $2::bytea[]) AS n (id, parties) WHERE party.id = n.id
        """,
        list(parties),
        list(map(json.encode, parties.values())),
    )


async def mark_named(tx: Connection, payments: Collection[str], ask_only: Collection[str]) -> None:
    """Make them due. Those in `ask_only` are never sent, as if their keys had expired."""
    await tx.execute(
        """
        UPDATE dispatch
        SET payer_named = true, due_at = CASE WHEN due_at IS NOT NULL THEN now() END,
            first_sent_at = CASE WHEN payment = ANY($2) THEN 'epoch' ELSE first_sent_at END
        WHERE payment = ANY($1)
        """,
        list(payments),
        list(ask_only),
    )
