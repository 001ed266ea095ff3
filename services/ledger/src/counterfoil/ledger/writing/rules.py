"""The checks on accounts that every kind of write shares. Clients rely on their order."""

from collections.abc import Container, Mapping, Sequence
from datetime import date

from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import AccountChange, HoldChange, Journal, PostedBatch
from counterfoil.common.money import LIMIT, format_amount, parse_written
from counterfoil.ledger.writing.model import (
    Atomic,
    Capture,
    Control,
    Draft,
    Expectation,
    Line,
    Position,
    Posting,
    Release,
    Reservation,
    Result,
    Reversal,
    lines_of,
)


def unknown_account(code: str) -> Problem:
    return Problem("unknown_account", f"there is no account {code}")


def same_account(code: str) -> Problem:
    return Problem("same_account", f"{code} would be both debited and credited")


def could_have_made(draft: Draft, result: Result) -> bool:
    """An outcome recovered from its event has no fingerprint, so its effect is compared."""
    match draft, result:
        case Posting(), Journal():
            return draft.lines == lines_of(result)
        case Reversal(), Journal():
            return draft.journal == result.reverses
        case Capture(), Journal():
            return draft.hold == result.captures
        case Reservation(), HoldChange(status="held"):
            return (draft.account, draft.amount) == (
                result.account,
                parse_written(result.amount)[0],
            )
        case Release(), HoldChange(status="released"):
            return draft.hold == result.hold
        case Control(), AccountChange():
            return draft.account == result.account and _is_same_control(draft, result)
        case Atomic(), PostedBatch():
            return [member.id for member in draft.members] == result.journals
    return False


def _is_same_control(control: Control, change: AccountChange) -> bool:
    if control.action is None or change.action is None:
        return control.change in ("floor", change.status)
    return (
        (control.action, control.pay_to) == (change.action, change.pay_to)
        and change.scope in (None, control.scope)
        and control.lifts in (None, change.lifts)
    )


def check_period(draft: Draft, closed_through: date) -> Problem | None:
    for each in draft.members if isinstance(draft, Atomic) else (draft,):
        day = each.effective_date if isinstance(each, Posting | Reversal | Capture) else None
        if day and day <= closed_through:
            return Problem("period_closed", f"{day} is in a period closed through {closed_through}")
    return None


def check_lines(
    lines: Sequence[Line],
    expects: Sequence[Expectation],
    positions: Mapping[str, Position],
    freed: tuple[str, int] | None = None,
    force: Container[str] = (),
) -> Problem | None:
    """The first refusal that applies. `freed` is a hold that ends with these lines.

    A floor binds the net effect on what an account has available, unless it is in `force`.
    """
    changes: dict[str, int] = {}
    stopped = too_large = None
    for code, debit, amount in lines:
        position = positions.get(code)
        if position is None:
            return unknown_account(code)
        if position.status != "open":
            stopped = stopped or _check_status(position, debit)
        change = amount if debit == position.account.debit_normal else -amount
        change = changes[code] = changes.get(code, 0) + change
        if not position.held + position.deferred - LIMIT < position.balance + change < LIMIT:
            too_large = Problem("balance_too_large", f"{code} would reach 10^78 minor units")
    if problem := stopped or (expects and check_versions(expects, positions)) or too_large:
        return problem
    if freed:
        changes[freed[0]] += freed[1]
    for code, change in changes.items():
        # An account that is already under its floor may still receive money.
        if change < 0 and (position := positions[code]).floor is not None:
            left = position.balance - position.held - position.deferred + change
            shortfall = position.floor - left
            if shortfall > 0 and code not in force:
                short = format_amount(shortfall, position.account.decimals)
                return Problem("insufficient_funds", f"{code} is {short} short")
    return None


def check_versions(
    expects: Sequence[Expectation], positions: Mapping[str, Position]
) -> Problem | None:
    for code, version in expects:
        if (actual := positions[code].version) != version:
            return Problem("version_conflict", f"{code} is at version {actual}, not {version}")
    return None


def account_closed(code: str) -> Problem:
    return Problem("account_closed", f"{code} is closed")


def _check_status(position: Position, debit: bool) -> Problem | None:
    code = position.account.code
    if position.status == "closed":
        return account_closed(code)
    if position.status == "frozen":
        return Problem("account_frozen", f"{code} is frozen")
    return Problem("account_frozen", f"{code} is frozen for debits") if debit else None
