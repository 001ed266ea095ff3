"""Asks payments whether an approved proposal may still correct the break that it names.

Payments owns the breaks, and matches afresh before it answers. So the answer covers every journal,
statement and decision from before the approval, and the ledger keeps no copy that could lag.
"""

import re

from counterfoil.common import restores
from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import topics
from counterfoil.common.messages.proposals import (
    BREAK_CHECK_REQUESTED,
    BREAK_REFERENCE,
    BreakCheckRequested,
    Proposal,
)
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.proposals import rules, store

_ASK_AGAIN_SECONDS = 15


def is_needed(proposal: Proposal) -> bool:
    return re.fullmatch(BREAK_REFERENCE, proposal.metadata.get("reference", "")) is not None


async def ask(pool: Pool) -> None:
    """Ask about the first approved proposal of each break, and again where no answer has come."""
    async with transaction(pool) as tx:
        await _lock(tx)
        if await restores.open_since(tx):
            return
        await tx.execute(
            f"""
            DELETE FROM break_check WHERE epoch <> (SELECT epoch FROM books);
            INSERT INTO break_check (break, proposal, epoch)
            SELECT {store.BREAK}, id, epoch FROM proposal, books
            WHERE status = 'approved' AND {store.BREAK} IS NOT NULL
            ORDER BY decided_at ON CONFLICT DO NOTHING
            """
        )
        due = await tx.fetch(
            """
            UPDATE break_check SET asked_at = now() FROM books
            WHERE asked_at < now() - make_interval(secs => $1)
            RETURNING id::text, proposal::text, break, region, books.epoch
            """,
            _ASK_AGAIN_SECONDS,
        )
        for id, proposal_id, number, region, epoch in due:
            proposal = await store.find(tx, proposal_id)
            assert proposal is not None
            journal = rules.journal_id(proposal_id), proposal.reverses, proposal.entries
            question = BreakCheckRequested(id, proposal_id, number, *journal, region, epoch)
            event = BREAK_CHECK_REQUESTED.wrap(question, id, region, new_traceparent())
            await outbox.write(tx, topics.events("ledger"), [event])


async def asked_about(pool: Pool, question: str) -> Proposal | None:
    """None if the question has been answered already, or is from before a restore."""
    query = "SELECT proposal::text FROM break_check JOIN books USING (epoch) WHERE id = $1"
    id = await pool.fetchval(query, question)
    return await store.find(pool, id) if id else None


async def end(tx: Connection, proposal: str) -> None:
    """Call this before publishing the proposal's outcome, so that no question follows that."""
    await _lock(tx)
    await tx.execute("DELETE FROM break_check WHERE proposal = $1", proposal)


async def _lock(tx: Connection) -> None:
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('break checks'))")
