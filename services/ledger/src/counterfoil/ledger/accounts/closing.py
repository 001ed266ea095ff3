"""Closes an account: posts its interest, sweeps its balance and closes it, or does none. No I/O.

The two journals have ids that follow from the closing's, and the closing's id as their
`operation_id`. Nobody else can use such an id, so `closing_of` knows them from their events alone.
"""

from collections.abc import Container, Mapping
from copy import copy
from dataclasses import dataclass, field

from counterfoil.common.chart import normal_side
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.ledger import AccountChange, Journal
from counterfoil.common.money import format_amount
from counterfoil.ledger.interest import rules as interest
from counterfoil.ledger.interest.settlement import Accrued, Settlement
from counterfoil.ledger.model import Origin
from counterfoil.ledger.operations.rules import check_closable
from counterfoil.ledger.writing.model import (
    AccountFacts,
    Control,
    Line,
    Outcome,
    Position,
    Posting,
    movement,
)
from counterfoil.ledger.writing.recorder import Recorder
from counterfoil.ledger.writing.rules import check_lines, same_account, unknown_account

SWEEP_KIND = "closing"


class InterestAccountMissing(Exception):
    """A closing can go through once the account that its interest goes against is open."""

    def __init__(self, account: AccountFacts, origin: Origin) -> None:
        self.account = account
        self.origin = origin


def journal_ids(closing: str) -> tuple[str, str]:
    """The ids of a closing's interest journal and of its sweep, should it need them."""
    return derive_id("closing interest", closing), derive_id("closing sweep", closing)


def closing_of(journal: Journal) -> str | None:
    """The id of the closing that posted this journal, if one did."""
    closing = journal.operation_id
    return closing if closing and journal.id in journal_ids(closing) else None


@dataclass
class Closings:
    """What was read about the accounts that one batch is to close."""

    # The accounts that a service depends on.
    system: Container[str] = ()
    # By account, the payments that were under way on it when the batch began.
    under_way: dict[str, list[str]] = field(default_factory=dict)
    is_dry_run: bool = False
    # What the writer has to store for the accounts that closed with a product.
    settlements: list[Settlement] = field(default_factory=list)

    def close(
        self, control: Control, record: Recorder, outcomes: Mapping[str, Outcome]
    ) -> AccountChange | Problem:
        position, accrued = record.positions[control.account], record.accrued.get(control.account)
        settlement = accrued.settle(record.day) if accrued else None
        owed = settlement.owed if settlement else 0
        if problem := self._check(control, record.positions, owed, outcomes):
            return problem
        if accrued and not settlement:
            detail = f"the interest of {control.account} is known only after the day's run"
            return Problem("account_not_empty", detail)
        postings = _postings(control, position.balance, accrued, owed)
        # An interest account that does not exist yet is rehearsed as an empty one.
        unopened = _unopened(accrued, position, record.positions) if accrued and owed else {}
        if problem := _rehearse(postings, record.positions | unopened, outcomes):
            return problem
        for each in unopened.values():
            if not self.is_dry_run:
                raise InterestAccountMissing(each.account, _interest_origin(control))
            record.positions[each.account.code] = each
        if settlement:
            self.settlements.append(settlement)
        journals = [record.journal(posting).id for posting in postings]
        return record.control(control, "closed", journals=journals)

    def _check(
        self,
        control: Control,
        positions: Mapping[str, Position],
        owed: int,
        outcomes: Mapping[str, Outcome],
    ) -> Problem | None:
        """The first refusal that applies, before those of the journals."""
        code, pay_to = control.account, control.pay_to
        position = positions[code]
        if code in self.system:
            return Problem("system_account", f"a service depends on {code}, so it cannot be closed")
        if pay_to == code:
            return same_account(code)
        if pay_to and pay_to not in positions:
            return unknown_account(pay_to)
        if problem := check_closable(code, self.under_way, outcomes.values()):
            return problem
        left = position.balance + owed
        # An overdraft is not swept: that would take money from the account that was to be paid.
        if position.held or left < 0 or (left and not pay_to):
            return _not_empty(position, owed)
        if position.deferred:
            deferred = format_amount(position.deferred, position.account.decimals)
            return Problem("account_not_empty", f"{code} has {deferred} dated in the future")
        return None


def _not_empty(position: Position, owed: int) -> Problem:
    posted, held, due = (
        format_amount(units, position.account.decimals)
        for units in (position.balance, position.held, owed)
    )
    detail = f"{position.account.code} has {posted} posted and {held} held"
    return Problem("account_not_empty", f"{detail}, and {due} of interest" if owed else detail)


def _postings(control: Control, balance: int, accrued: Accrued | None, owed: int) -> list[Posting]:
    def posting(id: str, origin: Origin, lines: list[Line], kind: str) -> Posting:
        return Posting(
            id, fingerprint("closing", id), origin, control.id, lines, (), kind, None, {}
        )

    code, (interest_id, sweep_id) = control.account, journal_ids(control.id)
    postings = []
    if accrued and owed:
        lines = movement(code, accrued.counterpart, owed)
        kind = "interest" if owed > 0 else "interest_adjustment"
        postings.append(posting(interest_id, _interest_origin(control), lines, kind))
    if control.pay_to and (left := balance + owed):
        lines = movement(code, control.pay_to, -left)
        postings.append(posting(sweep_id, control.origin, lines, SWEEP_KIND))
    return postings


def _interest_origin(control: Control) -> Origin:
    return Origin("ledger", control.origin.traceparent, interest.OWNER)


def _unopened(
    accrued: Accrued, closing: Position, positions: Container[str]
) -> dict[str, Position]:
    if (code := accrued.counterpart) in positions:
        return {}
    currency, decimals = closing.account.currency, closing.account.decimals
    facts = AccountFacts(code, 0, normal_side(code) == "debit", currency, decimals)
    return {code: Position(facts, 0, 0, None, 0, "open")}


def _rehearse(
    postings: list[Posting], positions: Mapping[str, Position], used_ids: Container[str]
) -> Problem | None:
    copies = {code: copy(positions[code]) for each in postings for code, _, _ in each.lines}
    for posting in postings:
        if posting.id in used_ids:
            return Problem("member_id_used", f"{posting.id} has an outcome already")
        if problem := check_lines(posting.lines, (), copies):
            return problem
        for code, debit, amount in posting.lines:
            copies[code].enter(debit, amount)
    return None
