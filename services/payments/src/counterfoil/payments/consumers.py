"""Sorts the ledger's events into answers for payments, for quotes, and news of accounts.

Of the customers service's events, it takes the loans to pay out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from counterfoil.common import restores
from counterfoil.common.assets import Assets
from counterfoil.common.bus.inbox import Inbox, Message
from counterfoil.common.chart import CUSTOMER_PREFIX, LOAN_PREFIX
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.messages import ledger, operations, topics
from counterfoil.common.messages.customers import LOAN_OPENED, Loan
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.messages.ledger import (
    AccountChange,
    AccountOpened,
    DayStarted,
    EntriesListed,
    EpochStarted,
    HoldChange,
    Refusal,
    RegistrationRefused,
)
from counterfoil.common.messages.proposals import (
    BREAK_CHECK_REQUESTED,
    PROPOSAL_CHANGED,
    BreakCheckRequested,
    ProposalChanged,
)
from counterfoil.payments.payments import business_day, loans, moves, reopening, store
from counterfoil.payments.payments.model import Answer
from counterfoil.payments.payments.rules import OWNER
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.quotes.desk import Desk
from counterfoil.payments.reconciliation import copying
from counterfoil.payments.reconciliation.corrections import Corrections


class Journal(Struct, gc=False):
    """The part of one that says whose step it is."""

    id: str
    operation_id: str | None
    owner: str | None


_ANSWERS: tuple[MessageType[Any], ...] = (
    ledger.JOURNAL_POSTED.read_as(Journal),
    ledger.HOLD_BY_STATUS["held"],
    ledger.HOLD_BY_STATUS["released"],
    ledger.COMMAND_REFUSED,
    ledger.ENTRIES_LISTED,
)
_NEWS = (
    ledger.ASSET_REGISTERED,
    ledger.ACCOUNT_OPENED,
    ledger.REGISTRATION_REFUSED,
    ledger.ACCOUNT_CHANGED,
    ledger.DAY_STARTED,
    ledger.EPOCH_STARTED,
    PROPOSAL_CHANGED,
    BREAK_CHECK_REQUESTED,
    operations.NOTED,
    LOAN_OPENED,
)


@dataclass
class LedgerEvents:
    pool: Pool
    assets: Assets
    saga: Saga
    desk: Desk
    corrections: Corrections

    def inbox(self) -> Inbox:
        ours = dict.fromkeys(_ANSWERS, OWNER)
        return Inbox(topics.PAYMENTS, self.pool, _ANSWERS + _NEWS, self._handle, ours)

    async def _handle(self, messages: Sequence[Message]) -> None:
        await self.assets.follow(message.body for message in messages)
        steps: list[Answer] = []
        quotes: list[Answer] = []
        lent: list[tuple[Loan, str]] = []
        opened, thawed, reopened = set(), set(), False
        for message in messages:
            match event := message.body:
                case Journal() | HoldChange() | Refusal():
                    if answer := _answer(event, message.traceparent):
                        for_quote = answer.status != "posted" and _is_quote_hold(answer)
                        (quotes if for_quote else steps).append(answer)
                case operations.OperationNoted():
                    steps.append(_noted(event, message.traceparent))
                case AccountOpened() if not event.code.startswith((CUSTOMER_PREFIX, LOAN_PREFIX)):
                    opened.add(event.code)
                # Someone opened it before us, on terms of their own.
                case RegistrationRefused(code="id_conflict") if event.owner == OWNER:
                    opened.add(event.subject)
                case AccountChange(status="open" | "frozen_debits"):
                    thawed.add(event.account)
                    reopened |= event.action == "reopen"
                case EntriesListed() if event.owner == OWNER:
                    await copying.take(self.pool, event)
                case DayStarted():
                    await business_day.start(self.pool, self.saga, event.date)
                case EpochStarted():
                    await restores.begin(self.pool, restores.id_of(event), "epoch")
                    await self.corrections.take(event)
                case BreakCheckRequested() | ProposalChanged():
                    await self.corrections.take(event)
                case Loan():
                    lent.append((event, message.traceparent))
        if lent:
            await loans.pay_out(self.saga, lent)
        if opened:
            await store.note_opened(self.pool, opened)
        if quotes:
            await self.desk.held(quotes)
        await self.saga.advance(steps, thawed)
        if reopened:
            await reopening.resume(self.pool, self.saga)


def _answer(event: Journal | HoldChange | Refusal, traceparent: str) -> Answer | None:
    if event.owner != OWNER or event.operation_id is None:
        return None
    if not isinstance(event, Refusal):
        posted = isinstance(event, Journal)
        return Answer(event.operation_id, event.id, "posted" if posted else "applied", traceparent)
    if event.code == "id_conflict":
        # The id has some other outcome, so this says nothing about where the money is.
        raise Problem("id_conflict", f"payment {event.operation_id}: {event.detail}")
    return Answer(event.operation_id, event.id, "refused", traceparent, event.code, event.detail)


def _noted(event: operations.OperationNoted, traceparent: str) -> Answer:
    if event.code is None:
        return Answer(event.operation_id, event.id, "applied", traceparent)
    return Answer(event.operation_id, event.id, "refused", traceparent, event.code, event.detail)


def _is_quote_hold(answer: Answer) -> bool:
    return answer.step == moves.hold_of(answer.payment)
