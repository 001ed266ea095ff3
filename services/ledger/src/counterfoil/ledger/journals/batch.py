"""Decides a batch of drafts in order, in memory. Each sees the effects of those before it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.common.errors import Problem
from counterfoil.common.ids import id_conflict
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import (
    COMMAND_REFUSED,
    JOURNAL_POSTED,
    Entry,
    Journal,
    Refusal,
)
from counterfoil.common.money import format_amount
from counterfoil.ledger.journals import rules
from counterfoil.ledger.journals.model import (
    Draft,
    EntryRow,
    Outcome,
    Position,
    Posting,
    Reversal,
)


def envelope(result: Journal | Refusal, traceparent: str) -> Envelope:
    if isinstance(result, Journal):
        return JOURNAL_POSTED.wrap(result, result.id, result.region, traceparent)
    return COMMAND_REFUSED.wrap(result, result.id, result.region, traceparent)


@dataclass
class Writes:
    journals: list[tuple[int, bytes, Journal]] = field(default_factory=list)
    entries: list[EntryRow] = field(default_factory=list)
    refusals: list[tuple[bytes | None, Refusal]] = field(default_factory=list)
    events: list[Envelope] = field(default_factory=list)


@dataclass
class Batch:
    """The books as read under the locks, moved on by each decision."""

    region: str
    epoch: int
    now: datetime
    numbers: Iterator[int]
    positions: dict[str, Position]
    outcomes: dict[str, Outcome]
    reversed_by: dict[str, str]
    writes: Writes = field(default_factory=Writes)

    def take_writes(self) -> Writes:
        writes, self.writes = self.writes, Writes()
        return writes

    def decide(self, draft: Draft) -> Outcome | Problem:
        if earlier := self.outcomes.get(draft.id):
            voiding = draft.fingerprint is None or earlier.fingerprint is None
            if voiding or draft.fingerprint == earlier.fingerprint:
                return Outcome(earlier.result, earlier.fingerprint, fresh=False)
            return id_conflict(draft.id)
        if isinstance(draft, Posting):
            result = self._post(draft, None)
        elif isinstance(draft, Reversal):
            result = self._reverse(draft)
        else:
            result = self._refuse(draft, draft.problem)
        self.writes.events.append(envelope(result, draft.origin.traceparent))
        outcome = self.outcomes[draft.id] = Outcome(result, draft.fingerprint, True)
        return outcome

    def _reverse(self, reversal: Reversal) -> Journal | Refusal:
        found = self.outcomes.get(reversal.journal)
        original = found.result if found and isinstance(found.result, Journal) else None
        posting = rules.reverse(reversal, original, self.reversed_by.get(reversal.journal))
        if isinstance(posting, Problem):
            return self._refuse(reversal, posting)
        return self._post(posting, reversal.journal)

    def _post(self, posting: Posting, reverses: str | None) -> Journal | Refusal:
        if problem := rules.check_lines(posting.lines, self.positions):
            return self._refuse(posting, problem)
        number = next(self.numbers)
        journal = Journal(
            posting.id,
            posting.kind,
            posting.operation_id,
            posting.effective_date or self.now.date(),
            self.now,
            self._enter(number, posting),
            posting.metadata,
            reverses,
            posting.origin.owner,
            posting.origin.actor,
            self.region,
            self.epoch,
        )
        if reverses:
            self.reversed_by[reverses] = posting.id
        self.writes.journals.append((number, posting.fingerprint, journal))
        return journal

    def _enter(self, number: int, posting: Posting) -> list[Entry]:
        entries = []
        for line, (code, debit, amount) in enumerate(posting.lines, 1):
            position = self.positions[code]
            account = position.account
            position.balance += amount if debit == account.debit_normal else -amount
            position.version += 1
            balance, version = position.balance, position.version
            self.writes.entries.append(
                (number, line, account.id, version, debit, amount, balance, account.currency)
            )
            entries.append(
                Entry(
                    code,
                    "debit" if debit else "credit",
                    format_amount(amount, account.decimals),
                    format_amount(balance, account.decimals),
                    version,
                )
            )
        return entries

    def _refuse(self, draft: Draft, problem: Problem) -> Refusal:
        refusal = Refusal(
            id=draft.id,
            code=problem.code,
            detail=problem.detail,
            final=True,
            operation_id=None if isinstance(draft, Reversal) else draft.operation_id,
            owner=draft.origin.owner,
            actor=draft.origin.actor,
            region=self.region,
            epoch=self.epoch,
        )
        self.writes.refusals.append((draft.fingerprint, refusal))
        return refusal
