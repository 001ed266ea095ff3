"""Freezing, unfreezing and closing an account, and changing its floor. No I/O."""

from collections.abc import Mapping
from typing import Literal

from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import fingerprint
from counterfoil.common.messages.commands import (
    AccountCommand,
    CloseAccount,
    FreezeAccount,
    SetFloor,
)
from counterfoil.common.messages.ledger import AccountStatus
from counterfoil.common.money import canonical, format_balances, parse_signed
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Control, Doomed, Position
from counterfoil.ledger.writing.rules import account_closed, check_versions, unknown_account


def draft(
    id: str, request: AccountCommand, origin: Origin, known: Mapping[str, int]
) -> Control | Doomed:
    code, change, version = request.account, _change(request), request.expected_version
    text = request.floor if isinstance(request, SetFloor) else None
    meaning = fingerprint(
        "control", code, change, text and canonical(text), request.reason, version
    )
    currency = currency_of(code)
    if currency not in known:
        return Doomed(id, meaning, origin, None, unknown_account(code))
    floor = parse_signed(text, currency, known[currency]) if text else None
    expects = [] if version is None else [(code, version)]
    return Control(id, meaning, origin, None, code, expects, change, floor, request.reason)


def check(control: Control, positions: Mapping[str, Position]) -> Problem | None:
    """A floor may be raised above the balance. The account can then only receive."""
    code = control.account
    position = positions.get(code)
    if position is None:
        return unknown_account(code)
    if position.status == "closed":
        return account_closed(code)
    if problem := check_versions(control.expects, positions):
        return problem
    if control.change == "closed" and (position.balance or position.held):
        posted, held, _ = format_balances(
            position.balance, position.held, position.account.decimals
        )
        return Problem("account_not_empty", f"{code} has {posted} posted and {held} held")
    return None


def _change(request: AccountCommand) -> AccountStatus | Literal["floor"]:
    match request:
        case FreezeAccount():
            return "frozen" if request.scope == "all" else "frozen_debits"
        case CloseAccount():
            return "closed"
        case SetFloor():
            return "floor"
    return "open"
