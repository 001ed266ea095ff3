"""Takes proposals and decisions, and posts what is approved.

An approval commits first. Its journal then goes through the writer under an id that follows from
the proposal's, so the request and any number of later tries post it once between them.
"""

from counterfoil.common import restores
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem, or_raise
from counterfoil.common.http.problems import found
from counterfoil.common.messages.ledger import Journal, Refusal
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.model import Origin
from counterfoil.ledger.proposals import rules, store
from counterfoil.ledger.proposals.model import (
    Proposal,
    ProposalRefusal,
    ProposalRequest,
    ProposedEntry,
    Verdict,
)
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing.writer import Writer

_RESUMED_AT_ONCE = 100


class Desk:
    def __init__(self, pool: Pool, writer: Writer) -> None:
        self._pool = pool
        self._writer = writer

    async def propose(
        self, id: str, request: ProposalRequest, actor: str, traceparent: str
    ) -> tuple[Proposal, bool]:
        """And whether it is new. One that would be refused now is not kept, nor is its id."""
        meaning = rules.meaning(request, actor)
        if earlier := await store.earlier(self._pool, id, meaning):
            return earlier, False
        entries = await self._rehearse(id, request, Origin(actor, traceparent, rules.OWNER))
        fresh = await store.insert(self._pool, id, meaning, request, entries, actor)
        return found(await store.earlier(self._pool, id, meaning), f"proposal {id}"), fresh

    async def decide(
        self, id: str, verdict: Verdict, note: str | None, actor: str, traceparent: str
    ) -> Proposal:
        async with transaction(self._pool) as tx:
            proposal = found(await store.find(tx, id, lock=True), f"proposal {id}")
            if rules.is_new_decision(proposal, verdict, actor):
                if verdict != "approved" and await _is_posted(tx, id):
                    detail = "this proposal was posted before a restore; approve it to record that"
                    raise Problem("already_decided", detail)
                if verdict != "approved":  # `recover` may yet find that it was posted
                    await restores.refuse_while_open(tx)
                proposal = await store.decide(tx, id, verdict, actor, note)
        if proposal.status != "approved":
            return proposal
        await self._post([proposal], traceparent)
        return found(await store.find(self._pool, id), f"proposal {id}")

    async def resume(self, pool: Pool) -> None:
        """Post those whose approver's request was cut short."""
        if proposals := await store.approved(pool, _RESUMED_AT_ONCE):
            await self._post(proposals, new_traceparent())

    async def _rehearse(
        self, id: str, request: ProposalRequest, origin: Origin
    ) -> list[ProposedEntry]:
        """The entries as the ledger would write them, which is what the approver is shown."""
        (outcome,) = await self._writer.submit(
            [(*rules.rehearsal(id, request), origin)], dry_run=True
        )
        journal = or_raise(outcome).result
        if isinstance(journal, Refusal):
            raise Problem(journal.code, journal.detail)
        assert isinstance(journal, Journal)
        versions = {at: entry.expected_version for at, entry in enumerate(request.entries or ())}
        return [
            ProposedEntry(entry.account, entry.direction, entry.amount, versions.get(at))
            for at, entry in enumerate(journal.entries)
        ]

    async def _post(self, proposals: list[Proposal], traceparent: str) -> None:
        outcomes = await self._writer.submit(
            [
                (*rules.command(each), Origin(str(each.decided_by), traceparent, rules.OWNER))
                for each in proposals
            ]
        )
        for proposal, outcome in zip(proposals, outcomes, strict=True):
            if not isinstance(outcome, Problem):
                made = outcome.result
                why = ProposalRefusal(made.code, made.detail) if isinstance(made, Refusal) else None
                await store.finish(self._pool, proposal.id, why)
        # A problem is not an outcome, so its proposal stays approved and is tried again.
        for outcome in outcomes:
            or_raise(outcome)


async def _is_posted(tx: Connection, proposal: str) -> bool:
    """A restore can lose an approval, and still recover its journal."""
    outcomes = await reading.outcomes(tx, [rules.journal_id(proposal)])
    return any(isinstance(outcome.result, Journal) for outcome in outcomes.values())
