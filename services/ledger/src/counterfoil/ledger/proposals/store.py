from msgspec import json

from counterfoil.common.database import Connection, Pool, Row, planned_afresh
from counterfoil.common.filtering import Conditions
from counterfoil.common.ids import id_conflict
from counterfoil.common.vocabulary import ProposalStatus
from counterfoil.ledger.proposals.model import (
    Proposal,
    ProposalRefusal,
    ProposalRequest,
    ProposedEntry,
    Verdict,
)
from counterfoil.ledger.proposals.rules import journal_id


async def earlier(pool: Pool, id: str, meaning: bytes) -> Proposal | None:
    row = await pool.fetchrow("SELECT * FROM proposal WHERE id = $1", id)
    if row and row["fingerprint"] != meaning:
        raise id_conflict(id)
    return _proposal(row) if row else None


async def insert(
    pool: Pool,
    id: str,
    meaning: bytes,
    request: ProposalRequest,
    entries: list[ProposedEntry],
    actor: str,
) -> bool:
    """False if the id has been taken meanwhile."""
    return bool(
        await pool.fetch(
            """
            INSERT INTO proposal
                (id, fingerprint, proposed_by, reason, effective_date, reverses, entries, metadata)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO NOTHING RETURNING true
            """,
            *(id, meaning, actor, request.reason, request.effective_date, request.reverses),
            json.encode(entries).decode(),
            json.encode(request.metadata or {}).decode(),
        )
    )


async def find(db: Pool | Connection, id: str, *, lock: bool = False) -> Proposal | None:
    row = await db.fetchrow(
        f"SELECT * FROM proposal WHERE id = $1 {'FOR UPDATE' if lock else ''}", id
    )
    return _proposal(row) if row else None


async def decide(
    tx: Connection, id: str, verdict: Verdict, actor: str, note: str | None
) -> Proposal:
    (row,) = await tx.fetch(
        """
        UPDATE proposal SET status = $2, decided_by = $3, note = $4, decided_at = clock_timestamp()
        WHERE id = $1 RETURNING *
        """,
        *(id, verdict, actor, note),
    )
    return _proposal(row)


async def finish(pool: Pool, id: str, refusal: ProposalRefusal | None) -> None:
    outcome = ("refused", refusal.code, refusal.detail) if refusal else ("posted", None, None)
    await pool.execute(
        """
        UPDATE proposal SET status = $2, refusal_code = $3, refusal_detail = $4
        WHERE id = $1 AND status = 'approved'
        """,
        id,
        *outcome,
    )


async def approved(pool: Pool, limit: int) -> list[Proposal]:
    rows = await pool.fetch(
        "SELECT * FROM proposal WHERE status = 'approved' ORDER BY number LIMIT $1", limit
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
