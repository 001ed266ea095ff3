"""Brings proposals back from their events after a restore, and publishes those that have none."""

import asyncio

from counterfoil.common import restores
from counterfoil.common.database import Connection, Pool, surviving, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.messages.proposals import PROPOSAL_CHANGED, ProposalChanged
from counterfoil.common.recoverable import Recoverable
from counterfoil.common.vocabulary import ProposalStatus
from counterfoil.ledger.proposals import store

_RETRY_SECONDS = 2
# The states that a proposal has been through, by the one that it is in.
_PASSED: dict[ProposalStatus, tuple[ProposalStatus, ...]] = {
    "pending": (),
    "rejected": ("pending",),
    "withdrawn": ("pending",),
    "approved": ("pending",),
    "posted": ("pending", "approved"),
    "refused": ("pending", "approved"),
}


async def _is_stored(db: Connection, event: ProposalChanged) -> bool:
    stored = await store.find(db, event.proposal.id)
    return stored is not None and event.proposal.status in (stored.status, *_PASSED[stored.status])


async def _store(tx: Connection, event: ProposalChanged) -> None:
    """Move the proposal on to the event's state, by the steps that its trigger allows."""
    was, meaning = event.proposal, bytes.fromhex(event.fingerprint)
    await store.insert(tx, was, meaning)
    stored = await store.earlier(tx, was.id, meaning)
    assert stored is not None
    if stored.status not in (was.status, *_PASSED[was.status]):
        cause = f"the proposal was {was.status}, and has since been {stored.status}"
        raise Problem("id_conflict", cause)
    ended = was.status in ("posted", "refused")
    if stored.status == "pending" and was.decided_by is not None:
        verdict = "approved" if ended else was.status
        await store.decide(tx, was.id, verdict, was.decided_by, was.note, was.decided_at)
    if ended:
        await store.finish(tx, was.id, was.refusal)


PROPOSALS = Recoverable(
    PROPOSAL_CHANGED, "proposals' states", lambda event: event.proposal.id, _is_stored, _store
)


async def publish_earlier(pool: Pool) -> None:
    """Once, after the upgrade. In a restored backup they wait until `recover` has moved them on."""
    while True:
        with surviving("publishing earlier proposals"):
            if not await restores.open_since(pool):
                while await _publish_some(pool):
                    pass
                return
        await asyncio.sleep(_RETRY_SECONDS)


async def _publish_some(pool: Pool) -> bool:
    async with transaction(pool) as tx:
        rows = await tx.fetch(
            """
            SELECT proposal.* FROM unpublished_proposal JOIN proposal USING (id)
            ORDER BY number LIMIT 500 FOR UPDATE
            """
        )
        await tx.execute(
            "DELETE FROM unpublished_proposal WHERE id = ANY($1)", [row["id"] for row in rows]
        )
        await store.publish(tx, rows)
    return bool(rows)
