"""Who may decide a proposal, and the journal that it stands for."""

from dataclasses import asdict

from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.commands import EntryRequest, JournalRequest, ReverseJournal
from counterfoil.common.messages.proposals import Proposal
from counterfoil.common.money import canonical
from counterfoil.ledger.proposals.model import ProposalRequest, Verdict

# No producer's topic can have this name. So it proves that two people agreed to a journal, which
# its kind and metadata cannot, and only another proposal can reverse that journal.
OWNER = "ledger:proposals"
KIND = "manual"

_OUR_KEYS = ("proposal", "proposed_by", "approved_by", "reason")


def journal_id(proposal: str) -> str:
    return derive_id("proposal", proposal)


def meaning(request: ProposalRequest, actor: str) -> bytes:
    entries = [
        (e.account, e.direction, canonical(e.amount), e.expected_version)
        for e in request.entries or ()
    ]
    metadata = sorted((request.metadata or {}).items())
    return fingerprint(
        actor, request.reason, entries, request.reverses, request.effective_date, metadata
    )


def rehearsal(id: str, request: ProposalRequest) -> tuple[str, JournalRequest | ReverseJournal]:
    """What to try as a dry run, under an id that never gets an outcome."""
    if (request.entries is None) == (request.reverses is None):
        raise Problem("invalid_request", "give one of entries and reverses")
    if taken := [key for key in _OUR_KEYS if key in (request.metadata or {})]:
        raise Problem("invalid_request", f"metadata.{taken[0]}: the ledger sets this key itself")
    id, day = derive_id("rehearsal", id), request.effective_date
    if request.reverses:
        return id, ReverseJournal(id=id, journal=request.reverses, effective_date=day)
    return id, JournalRequest(entries=request.entries or [], effective_date=day)


def command(proposal: Proposal) -> tuple[str, JournalRequest | ReverseJournal]:
    """It follows from the approved row alone, so whoever posts it sends the same."""
    assert proposal.decided_by is not None
    ours = proposal.id, proposal.proposed_by, proposal.decided_by, proposal.reason
    metadata = proposal.metadata | dict(zip(_OUR_KEYS, ours, strict=True))
    id, day = journal_id(proposal.id), proposal.effective_date
    # Not validated again: nothing may strand a proposal that has been approved.
    if proposal.reverses:
        return id, ReverseJournal.model_construct(
            id=id, journal=proposal.reverses, effective_date=day, metadata=metadata
        )
    entries = [EntryRequest.model_construct(**asdict(entry)) for entry in proposal.entries]
    return id, JournalRequest.model_construct(
        entries=entries, kind=KIND, effective_date=day, metadata=metadata
    )


def is_new_decision(proposal: Proposal, verdict: Verdict, actor: str) -> bool:
    """False for a repeat of the decision that stands. Raises if this one is not allowed."""
    if verdict == "withdrawn" and actor != proposal.proposed_by:
        raise Problem("not_proposer", f"only {proposal.proposed_by} may withdraw this proposal")
    if verdict != "withdrawn" and actor == proposal.proposed_by:
        raise Problem("same_person", "you proposed this, so another must decide; you may withdraw")
    if proposal.status == "pending":
        return True
    stands = "approved" if proposal.status in ("posted", "refused") else proposal.status
    if (stands, proposal.decided_by) != (verdict, actor):
        raise Problem("already_decided", f"this proposal was {stands} by {proposal.decided_by}")
    return False
