"""Freezing, unfreezing and closing an account, and changing its floor. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import fingerprint
from counterfoil.common.messages.commands import (
    AccountCommand,
    CloseAccount,
    FreezeAccount,
    SetFloor,
    UnfreezeAccount,
)
from counterfoil.common.messages.ledger import AccountChange, AccountStatus, ControlAction
from counterfoil.common.money import canonical, parse_signed
from counterfoil.ledger.accounts import freezes
from counterfoil.ledger.accounts.closing import Closings
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Control, Doomed, Outcome, Position
from counterfoil.ledger.writing.recorder import Recorder
from counterfoil.ledger.writing.rules import account_closed, check_versions, unknown_account


def draft(
    id: str, request: AccountCommand, origin: Origin, known: Mapping[str, int]
) -> Control | Doomed:
    code, version = request.account, request.expected_version
    action, change = _change(request)
    text = request.floor if isinstance(request, SetFloor) else None
    lifts = request.freeze if isinstance(request, UnfreezeAccount) else None
    pay_to = request.pay_to if isinstance(request, CloseAccount) else None
    # The last two count only when given, so a request without them keeps its fingerprint.
    meaning = fingerprint(
        *("control", code, change, text and canonical(text), request.reason, version),
        *filter(None, (lifts, pay_to)),
    )
    currency = currency_of(code)
    if pay_to and currency_of(pay_to) != currency:
        raise Problem("currency_mismatch", f"the balance is in {currency}, and {pay_to} is not")
    if currency not in known:
        return Doomed(id, meaning, origin, None, unknown_account(code))
    floor = parse_signed(text, currency, known[currency]) if text else None
    expects = [] if version is None else [(code, version)]
    terms = change, floor, request.reason, action, lifts, pay_to
    return Control(id, meaning, origin, None, code, expects, *terms)


@dataclass
class Controls:
    """What was read, beyond the positions, for the controls of one batch."""

    # By account, for those that are to be frozen, unfrozen or closed.
    in_force: dict[str, freezes.InForce] = field(default_factory=dict)
    closings: Closings = field(default_factory=Closings)

    def carry_out(
        self, control: Control, record: Recorder, outcomes: Mapping[str, Outcome]
    ) -> AccountChange | Problem:
        if problem := _check(control, record.positions):
            return problem
        if control.change == "floor":
            # A floor may be raised above the balance. The account can then only receive.
            return record.control(control, record.positions[control.account].status)
        in_force = self.in_force.setdefault(control.account, {})
        if control.change == "closed":
            result = self.closings.close(control, record, outcomes)
            if isinstance(result, AccountChange):
                in_force.clear()
            return result
        lifted = freezes.apply(control, in_force)
        if isinstance(lifted, Problem):
            return lifted
        return record.control(control, freezes.status(in_force), lifts=lifted)


def _check(control: Control, positions: Mapping[str, Position]) -> Problem | None:
    code = control.account
    position = positions.get(code)
    if position is None:
        return unknown_account(code)
    if position.status == "closed" and control.action != "reopen":
        return account_closed(code)
    if position.status != "closed" and control.action == "reopen":
        return Problem("not_closed", f"{code} is not closed")
    return check_versions(control.expects, positions)


def _change(request: AccountCommand) -> tuple[ControlAction, AccountStatus | Literal["floor"]]:
    match request:
        case FreezeAccount():
            return "freeze", "frozen" if request.scope == "all" else "frozen_debits"
        case CloseAccount():
            return "close", "closed"
        case SetFloor():
            return "floor", "floor"
    return "unfreeze", "open"
