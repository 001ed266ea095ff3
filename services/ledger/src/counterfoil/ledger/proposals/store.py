"""Proposals' rows. Each change is published in its own transaction, as the whole proposal."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import json

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, Row, planned_afresh
from counterfoil.common.filtering import Conditions
from counterfoil.common.ids import id_conflict
from counterfoil.common.messages import topics
from counterfoil.common.messages.proposals import (
    BREAK_REFERENCE,
    PROPOSAL_CHANGED,
    Proposal,
    ProposalChanged,
    ProposalRefusal,
    ProposedEntry,
)
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.common.vocabulary import ProposalStatus
from counterfoil.ledger.proposals.rules import journal_id

# SQL for the number of the break that a proposal names, or null.
BREAK = f"substring(metadata ->> 'reference' FROM '{BREAK_REFERENCE}')::bigint"


async def earlier(db: Pool | Connection, id: str, meaning: bytes) -> Proposal | None:
    row = await db.fetchrow("SELECT * FROM proposal WHERE id = $1", id)
    if row and row["fingerprint"] != meaning:
        raise id_conflict(id)
    return _proposal(row) if row else None


async def insert(tx: Connection, it: Proposal, meaning: bytes) -> bool:
    """Store it as pending. False if the id has been taken meanwhile."""
    rows = await tx.fetch(
        """
        INSERT INTO proposal (id, fingerprint, proposed_by, proposed_at, reason, effective_date,
                              reverses, entries, metadata)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO NOTHING RETURNING *
        """,
        *(it.id, meaning, it.proposed_by, it.proposed_at, it.reason, it.effective_date),
        *(it.reverses, json.encode(it.entries).decode(), json.encode(it.metadata).decode()),
    )
    await publish(tx, rows)
    return bool(rows)


async def find(db: Pool | Connection, id: str, *, lock: bool = False) -> Proposal | None:
    row = await db.fetchrow(
        f"SELECT * FROM proposal WHERE id = $1 {'FOR UPDATE' if lock else ''}", id
    )
    return _proposal(row) if row else None


async def decide(
    tx: Connection,
    id: str,
    verdict: ProposalStatus,
    actor: str,
    note: str | None,
    at: datetime | None = None,
) -> Proposal:
    (row,) = await tx.fetch(
        """
        UPDATE proposal SET status = $2, decided_by = $3, note = $4,
                            decided_at = coalesce($5, clock_timestamp())
        WHERE id = $1 RETURNING *
        """,
        *(id, verdict, actor, note, at),
    )
    await publish(tx, [row])
    return _proposal(row)


async def finish(tx: Connection, id: str, refusal: ProposalRefusal | None) -> None:
    outcome = ("refused", refusal.code, refusal.detail) if refusal else ("posted", None, None)
    rows = await tx.fetch(
        """
        UPDATE proposal SET status = $2, refusal_code = $3, refusal_detail = $4
        WHERE id = $1 AND status = 'approved' RETURNING *
        """,
        id,
        *outcome,
    )
    await publish(tx, rows)


async def publish(tx: Connection, rows: Sequence[Row]) -> None:
    if not rows:
        return
    ((region, epoch),) = await tx.fetch("SELECT region, epoch FROM books")
    trace, envelopes = new_traceparent(), []
    for row in rows:
        event = ProposalChanged(_proposal(row), row["fingerprint"].hex(), region, epoch)
        id = f"proposal:{row['id']}:{row['status']}"
        envelopes.append(PROPOSAL_CHANGED.wrap(event, id, region, trace))
    await outbox.write(tx, topics.events("ledger"), envelopes)


async def approved(pool: Pool, limit: int) -> list[Proposal]:
    """Those that name no break come first, as the others may be waiting for payments."""
    rows = await pool.fetch(
        f"""
        SELECT * FROM proposal WHERE status = 'approved'
        ORDER BY {BREAK} NULLS FIRST, number LIMIT $1
        """,
        limit,
    )
    return list(map(_proposal, rows))


async def search(
    pool: Pool,
    status: ProposalStatus | None,
    people: tuple[str | None, str | None],
    after: int | None,
    limit: int,
    *,
    decided: bool | None,
    newest_first: bool,
) -> list[tuple[int, Proposal]]:
    """`people` is whose proposals to give, and whose to leave out."""
    where = Conditions([limit])
    where.add("status = {}", status)
    where.add("proposed_by = {}", people[0])
    where.add("proposed_by <> {}", people[1])
    where.add("status <> {}" if decided else "status = {}", None if decided is None else "pending")
    where.add("number < {}" if newest_first else "number > {}", after)
    order = "number DESC" if newest_first else "number"
    async with planned_afresh(pool) as db:
        rows = await db.fetch(
            f"SELECT * FROM proposal WHERE {where} ORDER BY {order} LIMIT $1", *where.values
        )
    return [(row["number"], _proposal(row)) for row in rows]


def _proposal(row: Row) -> Proposal:
    id, code = str(row["id"]), row["refusal_code"]
    return Proposal(
        id=id,
        reason=row["reason"],
        entries=json.decode(row["entries"], type=list[ProposedEntry]),
        reverses=row["reverses"] and str(row["reverses"]),
        effective_date=row["effective_date"],
        metadata=json.decode(row["metadata"]),
        proposed_by=row["proposed_by"],
        proposed_at=row["proposed_at"],
        status=row["status"],
        decided_by=row["decided_by"],
        decided_at=row["decided_at"],
        note=row["note"],
        journal=journal_id(id) if row["status"] == "posted" else None,
        refusal=code and ProposalRefusal(code, row["refusal_detail"]),
    )
