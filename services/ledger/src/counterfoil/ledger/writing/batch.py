"""Decides a batch of drafts in order, with no I/O. Each sees the effects of those before it."""

from dataclasses import dataclass
from datetime import date

from counterfoil.common.errors import Problem
from counterfoil.common.ids import RECOVERED, derive_id, id_conflict
from counterfoil.common.messages.ledger import HoldChange, Journal
from counterfoil.common.money import parse_written
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.accounts.controls import Controls
from counterfoil.ledger.holds import rules as holds
from counterfoil.ledger.journals import rules as journals
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import (
    Atomic,
    Capture,
    Control,
    Doomed,
    Draft,
    Outcome,
    Posting,
    Release,
    Reservation,
    Result,
    Reversal,
)
from counterfoil.ledger.writing.recorder import Recorder
from counterfoil.ledger.writing.rules import check_lines, check_period, could_have_made


@dataclass
class Batch:
    """The books as read under the locks, moved on by each decision."""

    record: Recorder
    outcomes: dict[str, Outcome]
    # By a journal's id, the id of its reversal. By a hold's, how it ended.
    reversed_by: dict[str, str]
    ended_holds: dict[str, str]
    closed_through: date | None
    controls: Controls

    def expire(self, id: str) -> None:
        hold = self._result(id)
        assert isinstance(hold, HoldChange)
        origin = Origin("ledger", new_traceparent(), hold.owner)
        self.record.end_hold(Draft(derive_id("expiry", id), b"", origin, None), hold, "expired")
        self.ended_holds[id] = "expired"

    def decide(self, draft: Draft) -> Outcome | Problem:
        if earlier := self.outcomes.get(draft.id):
            voiding = draft.fingerprint is None or earlier.fingerprint is None
            same = draft.fingerprint == earlier.fingerprint or (
                earlier.fingerprint == RECOVERED and could_have_made(draft, earlier.result)
            )
            if voiding or same:
                return Outcome(earlier.result, earlier.fingerprint, False, earlier.members)
            return id_conflict(draft.id)
        closed = self.closed_through
        if problem := journals.check_two_accounts(draft) or (
            closed and check_period(draft, closed)
        ):
            outcome = self._outcome(draft, problem)
        elif isinstance(draft, Atomic):
            outcome = self._post_together(draft)
        else:
            outcome = self._outcome(draft, self._carry_out(draft))
        self.outcomes[draft.id] = outcome
        return outcome

    def _carry_out(self, draft: Draft) -> Result | Problem:
        positions = self.record.positions
        match draft:
            case Posting():
                problem = check_lines(draft.lines, draft.expects, positions, None, draft.force)
                return problem or self.record.journal(draft)
            case Reservation():
                problem = holds.check_reservation(draft, positions, self.record.now)
                return problem or self.record.hold(draft)
            case Capture() | Release():
                return self._end_hold(draft)
            case Reversal():
                return self._reverse(draft)
            case Control():
                return self.controls.carry_out(draft, self.record, self.outcomes)
        assert isinstance(draft, Doomed)
        return draft.problem

    def _reverse(self, reversal: Reversal) -> Journal | Problem:
        id = reversal.journal
        original = journals.reversible(reversal, self._result(id), self.reversed_by.get(id))
        if isinstance(original, Problem):
            return original
        posting = journals.reverse(reversal, original, self.record.day)
        # Taking back a future credit leaves what is available as it was, so no floor binds it.
        unbound = {line[0] for line in posting.lines} if id in self.record.future else ()
        if problem := check_lines(posting.lines, (), self.record.positions, None, unbound):
            return problem
        self.reversed_by[id] = posting.id
        return self.record.journal(posting, reverses=original)

    def _end_hold(self, draft: Capture | Release) -> Result | Problem:
        hold = holds.open_hold(draft, self._result(draft.hold), self.ended_holds.get(draft.hold))
        if isinstance(hold, Problem):
            return hold
        if isinstance(draft, Release):
            self.ended_holds[hold.id] = "released"
            return self.record.end_hold(draft, hold, "released")
        posting = holds.spend(draft, hold)
        if isinstance(posting, Problem):
            return posting
        freed = (hold.account, parse_written(hold.amount)[0])
        positions = self.record.positions
        if problem := check_lines(posting.lines, posting.expects, positions, freed, posting.force):
            return problem
        self.ended_holds[hold.id] = "captured"
        return self.record.journal(posting, hold=hold)

    def _post_together(self, atomic: Atomic) -> Outcome:
        postings = journals.rehearse(atomic, self.record.positions, self.outcomes, self.record.day)
        if isinstance(postings, Problem):
            return self._outcome(atomic, postings)
        self.record.begin_batch(atomic)
        posted = [self.record.journal(posting) for posting in postings]
        for posting, journal in zip(postings, posted, strict=True):
            self.outcomes[posting.id] = self._outcome(posting, journal)
        return Outcome(self.record.batch(atomic, posted), atomic.fingerprint, True, posted)

    def _outcome(self, draft: Draft, result: Result | Problem) -> Outcome:
        if isinstance(result, Problem):
            result = self.record.refusal(draft, result)
        return Outcome(result, draft.fingerprint, True)

    def _result(self, id: str) -> Result | None:
        return self.outcomes[id].result if id in self.outcomes else None
