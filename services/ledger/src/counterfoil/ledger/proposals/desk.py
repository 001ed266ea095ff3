"""Takes proposals and decisions, and posts what is approved.

An approval commits first. Its journal then goes through the writer under an id that follows from
the proposal's, so the request and any number of later tries post it once between them. A proposal
that names a break is posted only when payments has allowed it: see break_checks.py.
"""

import asyncio
import time
from collections.abc import Sequence

from counterfoil.common import restores
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem, or_raise
from counterfoil.common.http.problems import found
from counterfoil.common.messages.ledger import Journal, Refusal
from counterfoil.common.messages.proposals import (
    AnswerBreakCheck,
    Proposal,
    ProposalRefusal,
    ProposedEntry,
)
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.model import Origin
from counterfoil.ledger.proposals import break_checks, rules, store
from counterfoil.ledger.proposals.model import ProposalRequest, Verdict
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing.model import Doomed, Outcome
from counterfoil.ledger.writing.writer import Writer

_RESUMED_AT_ONCE = 100
_CHECK_SECONDS, _POLL_SECONDS = 8, 0.02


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
        await restores.refuse_while_open(self._pool)  # `recover` may yet bring this id back
        entries = await self._rehearse(id, request, Origin(actor, traceparent, rules.OWNER))
        terms = request.reverses, request.effective_date, request.metadata or {}
        async with transaction(self._pool) as tx:
            now = await tx.fetchval("SELECT clock_timestamp()")
            proposal = Proposal(id, request.reason, entries, *terms, actor, now)
            fresh = await store.insert(tx, proposal, meaning)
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
                await restores.refuse_while_open(tx)  # `recover` may yet find it decided
                proposal = await store.decide(tx, id, verdict, actor, note)
        if proposal.status != "approved":
            return proposal
        if break_checks.is_needed(proposal):
            await break_checks.ask(self._pool)
            return await self._once_checked(proposal)
        await self._post([proposal], traceparent)
        return found(await store.find(self._pool, id), f"proposal {id}")

    async def resume(self, pool: Pool) -> None:
        """Post those whose approver's request was cut short."""
        proposals = await store.approved(pool, _RESUMED_AT_ONCE)
        if any(map(break_checks.is_needed, proposals)):
            await break_checks.ask(pool)
        if plain := [each for each in proposals if not break_checks.is_needed(each)]:
            await self._post(plain, new_traceparent())

    async def take_answer(self, answer: AnswerBreakCheck, sender: Origin) -> None:
        """Post or refuse a correction as payments says, and ask about the next in line."""
        if sender.owner != "payments":
            raise Problem("forbidden", "only the payments service answers for its breaks")
        if not (proposal := await break_checks.asked_about(self._pool, answer.id)):
            return
        if answer.code is None:
            await self._post([proposal], sender.traceparent)
        else:
            # The refusal takes the journal's id. If an earlier try has posted the journal, and so
            # has ended the break itself, that outcome stands.
            origin = Origin(str(proposal.decided_by), sender.traceparent, rules.OWNER)
            why = Problem(answer.code, answer.detail)
            refusal = Doomed(rules.journal_id(proposal.id), None, origin, None, why)
            await self._finish([proposal], await self._writer.post([refusal]))
        await break_checks.ask(self._pool)

    async def _once_checked(self, proposal: Proposal) -> Proposal:
        deadline, pause = time.monotonic() + _CHECK_SECONDS, _POLL_SECONDS
        while proposal.status == "approved":
            if time.monotonic() > deadline:
                raise Problem(
                    "unavailable",
                    f"this proposal is approved, and is posted or refused as soon as payments has "
                    f"checked {proposal.metadata['reference']}; try again to learn which",
                )
            await asyncio.sleep(pause := min(pause * 1.2, 0.5))
            proposal = await store.find(self._pool, proposal.id) or proposal
        return proposal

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
        await self._finish(proposals, outcomes)

    async def _finish(
        self, proposals: Sequence[Proposal], outcomes: Sequence[Outcome | Problem]
    ) -> None:
        for proposal, outcome in zip(proposals, outcomes, strict=True):
            if not isinstance(outcome, Problem):
                made = outcome.result
                why = ProposalRefusal(made.code, made.detail) if isinstance(made, Refusal) else None
                async with transaction(self._pool) as tx:
                    await break_checks.end(tx, proposal.id)
                    await store.finish(tx, proposal.id, why)
        # A problem is not an outcome, so its proposal stays approved and is tried again.
        for outcome in outcomes:
            or_raise(outcome)


async def _is_posted(tx: Connection, proposal: str) -> bool:
    """A restore can lose an approval, and still recover its journal."""
    outcomes = await reading.outcomes(tx, [rules.journal_id(proposal)])
    return any(isinstance(outcome.result, Journal) for outcome in outcomes.values())
