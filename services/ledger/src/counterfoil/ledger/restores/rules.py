"""Turns a lost event back into a draft, and decides it a second time. No I/O."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import accumulate
from typing import TypeGuard

from counterfoil.common.chart import normal_side
from counterfoil.common.errors import Problem
from counterfoil.common.ids import RECOVERED
from counterfoil.common.messages.ledger import (
    AccountChange,
    BatchStarted,
    HoldChange,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.common.money import format_amount, parse_written
from counterfoil.ledger.holds import rules as holds
from counterfoil.ledger.interest.rules import OWNER as INTEREST
from counterfoil.ledger.journals import rules as journals
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.batch import Batch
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
    lines_of,
)
from counterfoil.ledger.writing.rules import check_period

_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_FOR_WANT_OF_FUNDS = ("insufficient_funds", "account_not_empty")


@dataclass(slots=True)
class Expiry(Release):
    pass


@dataclass(slots=True)
class WholeBatch:
    """An atomic batch with its journals by id. Any journal that is left out is in the books."""

    header: BatchStarted | PostedBatch
    journals: dict[str, Journal]

    @property
    def id(self) -> str:
        return self.header.id


# What became of one request.
Decided = Journal | WholeBatch | HoldChange | AccountChange | Refusal


def draft_of(event: Decided, traceparent: str) -> Draft:
    if isinstance(event, WholeBatch):
        return _batch(event, Origin(event.header.actor, traceparent, event.header.owner))
    origin = Origin(event.actor, traceparent, event.owner)
    head = event.id, RECOVERED, origin
    match event:
        case Journal():
            return _journal(event, origin)
        case HoldChange(status="held"):
            units = parse_written(event.amount)[0]
            terms = event.expires_at, event.kind, event.metadata
            return Reservation(*head, event.operation_id, event.account, units, (), *terms)
        case HoldChange():
            ending = Expiry if event.status == "expired" else Release
            return ending(*head, event.operation_id, event.hold)
        case AccountChange():
            return _control(event, origin)
        case _:
            # With no fingerprint it refuses whatever is asked under its id.
            problem = Problem(event.code, event.detail)
            return Doomed(event.id, None, origin, event.operation_id, problem)


def batch_shortfall(atomic: Atomic, at: int, account: str, short: str) -> str:
    """What the account lacks for the whole batch, given what it lacks for journal number `at`."""
    (units, decimals), adds_debits = parse_written(short), normal_side(account) == "debit"
    changes = (
        sum(
            amount if debit == adds_debits else -amount
            for code, debit, amount in (member.lines if isinstance(member, Posting) else ())
            if code == account
        )
        for member in atomic.members[at + 1 :]
    )
    return format_amount(units - min(accumulate(changes, initial=0)), decimals)


def _batch(batch: WholeBatch, origin: Origin) -> Atomic:
    lost = Problem("unknown_journal", "a journal of this batch could not be posted again")
    members: list[Posting | Doomed] = []
    for id in batch.header.journals:
        member = _journal(batch.journals[id], origin) if id in batch.journals else None
        members.append(
            member if isinstance(member, Posting) else Doomed(id, RECOVERED, origin, None, lost)
        )
    return Atomic(batch.id, RECOVERED, origin, None, members)


def _control(event: AccountChange, origin: Origin) -> Control:
    floor = None if event.floor is None else parse_written(event.floor)[0]
    did = event.status, floor, event.reason, event.action, event.lifts, event.pay_to
    control = Control(event.id, RECOVERED, origin, None, event.account, (), *did)
    # The event's status is that of the strongest freeze, which may not be the one that it changed.
    match event.action:
        case "freeze":
            control.change = "frozen" if event.scope == "all" else "frozen_debits"
        case "unfreeze":
            control.change = "open"
        case "floor":
            control.change = "floor"
    return control


def _journal(event: Journal, origin: Origin) -> Draft:
    head = event.id, RECOVERED, origin, event.operation_id
    tail = event.effective_date, event.metadata
    if event.reverses:
        return Reversal(*head, event.reverses, *tail)
    # The event does not say which floor gave way, and its money has moved whichever it was.
    force = [entry.account for entry in event.entries] if event.forced else ()
    if event.captures:
        return Capture(*head, event.captures, lines_of(event), (), None, event.kind, *tail, force)
    return Posting(*head, lines_of(event), (), event.kind, *tail, force)


class Redoing(Batch):
    """What cannot be done again is not refused: its id stays free, for when the cause is mended."""

    def decide(self, draft: Draft) -> Outcome | Problem:
        was_refused = draft.fingerprint is None
        if draft.id in self.outcomes or was_refused or draft.origin.owner == INTEREST:
            return super().decide(draft)
        closed = self.closed_through and check_period(draft, self.closed_through)
        result = closed or self._redo(draft)
        if isinstance(result, Problem) and result.code in _FOR_WANT_OF_FUNDS:
            # It did happen, so it may have spent a future credit while that was still allowed.
            with self.record.without_future_credits():
                result = self._redo(draft)
        if isinstance(result, Problem):
            return result
        outcome = self.outcomes[draft.id] = self._outcome(draft, result)
        return outcome

    def _redo(self, draft: Draft) -> Result | Problem:
        positions = self.record.positions
        match draft:
            case Reservation():  # it may have been captured before it ran out
                problem = holds.check_reservation(draft, positions, _LONG_AGO)
                return problem or self.record.hold(draft)
            case Expiry():
                ended = self.ended_holds.get(draft.hold)
                hold = holds.open_hold(draft, self._result(draft.hold), ended)
                if isinstance(hold, Problem):
                    return hold
                self.ended_holds[hold.id] = "expired"
                return self.record.end_hold(draft, hold, "expired")
            case Atomic():
                return self._post_batch(draft)
            case Control(action=None) if draft.account in positions:
                # Its event gives both the status and the floor, and not which of them changed.
                if positions[draft.account].status == draft.change:
                    draft.change = "floor"
        return self._carry_out(draft)

    def _post_batch(self, atomic: Atomic) -> Result | Problem:
        """An earlier release's `recover` may have posted some of its journals without the rest."""
        lacking = [each for each in atomic.members if not _is_journal(self._result(each.id))]
        # No date counts as future, because an earlier release let a batch spend its own credits.
        postings = journals.rehearse(
            replace(atomic, members=lacking), self.record.positions, self.outcomes, date.max
        )
        if isinstance(postings, Problem):
            return postings
        self.record.begin_batch(atomic)
        for posting in postings:
            self.outcomes[posting.id] = self._outcome(posting, self.record.journal(posting))
        posted = [self._result(member.id) for member in atomic.members]
        return self.record.batch(atomic, list(filter(_is_journal, posted)))


def _is_journal(result: Result | None) -> TypeGuard[Journal]:
    return isinstance(result, Journal)
