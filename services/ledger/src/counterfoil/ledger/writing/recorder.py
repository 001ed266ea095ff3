"""Carries out decisions in memory: moves the positions, and collects the rows and events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

from counterfoil.common.chart import Direction
from counterfoil.common.errors import Problem
from counterfoil.common.messages import ledger as events
from counterfoil.common.messages.envelope import Envelope, MessageType
from counterfoil.common.messages.ledger import (
    AccountChange,
    AccountStatus,
    Entry,
    HoldChange,
    HoldStatus,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.common.money import format_amount, format_balances, format_optional, parse_written
from counterfoil.ledger.interest.rules import OWNER as INTEREST
from counterfoil.ledger.interest.settlement import Accrued
from counterfoil.ledger.journals import future_credits
from counterfoil.ledger.writing.model import (
    Atomic,
    ChangeRow,
    Control,
    Draft,
    Position,
    Posting,
    Reservation,
    Result,
    Writes,
)

# With the largest metadata, this keeps a part well under PostgreSQL's limit on one jsonb value.
_CHANGES_A_PART = 500

_TYPES: dict[type, MessageType[Any]] = {
    Journal: events.JOURNAL_POSTED,
    PostedBatch: events.BATCH_POSTED,
    AccountChange: events.ACCOUNT_CHANGED,
    Refusal: events.COMMAND_REFUSED,
}


def envelope(result: Result, traceparent: str) -> Envelope:
    message: MessageType[Any] = (
        events.HOLD_BY_STATUS[result.status]
        if isinstance(result, HoldChange)
        else _TYPES[type(result)]
    )
    return message.wrap(result, result.id, result.region, traceparent)


@dataclass
class Recorder:
    region: str
    epoch: int
    now: datetime
    day: date
    numbers: Iterator[int]
    positions: dict[str, Position]
    # The accounts with a product that are to be closed. Each is told of its new entries.
    accrued: dict[str, Accrued] = field(default_factory=dict)
    # The journals whose credits are in the future, among those that this batch may reverse.
    future: set[str] = field(default_factory=set)
    # The reversals of such journals. Reversing one of these brings the future credits back.
    took_back: set[str] = field(default_factory=set)
    _parts: list[Writes] = field(default_factory=lambda: [Writes()])
    # The accounts with an entry in the last part, up to entry number `_noted` of it.
    _entered: set[int] = field(default_factory=set)
    _noted: int = 0

    def take_writes(self) -> list[Writes]:
        """What has been decided since the last call, in parts to be inserted in order."""
        self._begin_part()
        *parts, last = self._parts
        self._parts = [last]
        return parts

    def journal(
        self, posting: Posting, reverses: Journal | None = None, hold: HoldChange | None = None
    ) -> Journal:
        number, writes, origin = next(self.numbers), self._parts[-1], posting.origin
        day = posting.effective_date or self.day
        if self.accrued:
            self._tell_accruals(posting, day)
        before = self._available(posting.force) if posting.force else None
        if hold:
            self.positions[hold.account].held -= parse_written(hold.amount)[0]
        deferrals = self._defer(posting, day, reverses) if reverses or day > self.day else None
        entries = []
        for line, (code, debit, amount) in enumerate(posting.lines, 1):
            position = self.positions[code]
            position.enter(debit, amount)
            account, version = position.account, position.version
            balance, held, decimals = position.balance, position.held, account.decimals
            deferred = deferrals[line - 1] if deferrals else position.deferred
            writes.entries.append(
                (
                    number,
                    line,
                    account.id,
                    version,
                    day,
                    debit,
                    amount,
                    balance,
                    held,
                    deferred,
                    account.currency,
                )
            )
            direction: Direction = "debit" if debit else "credit"
            written = format_amount(amount, decimals)
            balances = format_balances(balance, held, decimals, deferred)
            entries.append(Entry(code, direction, written, *balances, version))
        journal = Journal(
            posting.id,
            posting.kind,
            posting.operation_id,
            day,
            self.now,
            entries,
            posting.metadata,
            reverses.id if reverses else None,
            hold.id if hold else None,
            origin.owner,
            origin.actor,
            self.region,
            self.epoch,
            before is not None and self._breached(before),
        )
        writes.journals.append((number, posting.fingerprint, journal))
        writes.events.append(envelope(journal, origin.traceparent))
        return journal

    def begin_batch(self, atomic: Atomic) -> None:
        ids = [member.id for member in atomic.members]
        started = events.BatchStarted(atomic.id, ids, **self._made_by(atomic))
        id, trace = f"batch_started:{atomic.id}", atomic.origin.traceparent
        self._parts[-1].events.append(events.BATCH_STARTED.wrap(started, id, self.region, trace))

    def batch(self, draft: Draft, journals: list[Journal]) -> PostedBatch:
        ids = [journal.id for journal in journals]
        batch = PostedBatch(draft.id, ids, self.now, **self._made_by(draft))
        self._parts[-1].batches.append((next(self.numbers), draft.fingerprint, batch))
        self._parts[-1].events.append(envelope(batch, draft.origin.traceparent))
        return batch

    def refusal(self, draft: Draft, problem: Problem) -> Refusal:
        refusal = Refusal(
            draft.id, problem.code, problem.detail, True, draft.operation_id, **self._made_by(draft)
        )
        self._parts[-1].refusals.append((next(self.numbers), draft.fingerprint, refusal))
        self._parts[-1].events.append(envelope(refusal, draft.origin.traceparent))
        return refusal

    def hold(self, wanted: Reservation) -> HoldChange:
        position = self.positions[wanted.account]
        position.held += wanted.amount
        change = HoldChange(
            **self._next_version(wanted, position),
            hold=wanted.id,
            status="held",
            amount=format_amount(wanted.amount, position.account.decimals),
            expires_at=wanted.expires_at,
            kind=wanted.kind,
            operation_id=wanted.operation_id,
            metadata=wanted.metadata,
        )
        self._keep(wanted, change, position)
        return change

    def end_hold(self, draft: Draft, hold: HoldChange, status: HoldStatus) -> HoldChange:
        position = self.positions[hold.account]
        position.held -= parse_written(hold.amount)[0]
        change = replace(hold, **self._next_version(draft, position), status=status)
        self._keep(draft, change, position)
        return change

    def control(
        self,
        control: Control,
        status: AccountStatus,
        lifts: str | None = None,
        journals: Sequence[str] = (),
    ) -> AccountChange:
        position = self.positions[control.account]
        if control.change == "floor":
            position.floor = control.floor
        position.status = status
        change = AccountChange(
            **self._next_version(control, position),
            status=position.status,
            floor=format_optional(position.floor, position.account.decimals),
            reason=control.reason,
            # A closing that is redone may need journals that its event did not list.
            action="close" if journals else control.action,
            scope=control.scope if control.action == "freeze" else None,
            lifts=lifts,
            pay_to=control.pay_to,
            journals=list(journals),
        )
        self._keep(control, change, position)
        return change

    @contextmanager
    def without_future_credits(self) -> Iterator[None]:
        """Count them as available, to redo what was decided before they were deferred."""
        hidden = [(each, each.deferred) for each in self.positions.values() if each.deferred]
        for position, _ in hidden:
            position.deferred = 0
        try:
            yield
        finally:
            for position, deferred in hidden:
                position.deferred += deferred

    def _defer(self, posting: Posting, day: date, reverses: Journal | None) -> list[int]:
        adds, takes_back = day > self.day, False
        if reverses:
            # A reversal with its original's date cancels the original, so that date defers nothing.
            adds = (adds and day != reverses.effective_date) or reverses.id in self.took_back
            takes_back = reverses.id in self.future
        if adds:
            self.future.add(posting.id)
        if takes_back:
            self.took_back.add(posting.id)
        return future_credits.defer(posting.lines, self.positions, adds, takes_back)

    def _tell_accruals(self, posting: Posting, day: date) -> None:
        for code, debit, amount in posting.lines:
            if accrued := self.accrued.get(code):
                net = amount if debit == self.positions[code].account.debit_normal else -amount
                accrued.note(day, net, posting.origin.owner == INTEREST)

    def _available(self, codes: Iterable[str]) -> dict[str, int]:
        return {code: self.positions[code].available for code in codes if code in self.positions}

    def _breached(self, before: Mapping[str, int]) -> bool:
        """Whether any of these accounts now has less available, and is under its floor."""
        after = ((self.positions[code], was) for code, was in before.items())
        return any(p.floor is not None and p.available < min(was, p.floor) for p, was in after)

    def _next_version(self, draft: Draft, position: Position) -> dict[str, Any]:
        position.version += 1
        posted, held, available = format_balances(
            position.balance, position.held, position.account.decimals, position.deferred
        )
        return {
            "id": draft.id,
            "account": position.account.code,
            "posted": posted,
            "held": held,
            "available": available,
            "version": position.version,
            "recorded_at": self.now,
            **self._made_by(draft),
        }

    def _made_by(self, draft: Draft) -> dict[str, Any]:
        origin = draft.origin
        return {
            "owner": origin.owner,
            "actor": origin.actor,
            "region": self.region,
            "epoch": self.epoch,
        }

    def _keep(self, draft: Draft, change: HoldChange | AccountChange, after: Position) -> None:
        # A part's changes are inserted before its entries, so one that follows an entry on the
        # same account has to begin a new part.
        entries = self._parts[-1].entries
        self._entered.update(row[2] for row in entries[self._noted :])
        self._noted = len(entries)
        if after.account.id in self._entered or len(self._parts[-1].changes) >= _CHANGES_A_PART:
            self._begin_part()
        row = ChangeRow(next(self.numbers), draft.fingerprint, change, copy(after))
        self._parts[-1].changes.append(row)
        self._parts[-1].events.append(envelope(change, draft.origin.traceparent))

    def _begin_part(self) -> None:
        self._parts.append(Writes())
        self._entered, self._noted = set(), 0
