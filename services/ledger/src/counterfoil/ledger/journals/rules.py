"""The checks that depend on the state of the books. Clients rely on their order."""

from collections.abc import Mapping, Sequence

from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.money import LIMIT, format_amount, parse_written
from counterfoil.ledger.journals.model import Line, Position, Posting, Reversal


def unknown_account(code: str) -> Problem:
    return Problem("unknown_account", f"there is no account {code}")


def check_lines(lines: Sequence[Line], positions: Mapping[str, Position]) -> Problem | None:
    """The first refusal that applies. A floor binds the journal's net effect on an account."""
    changes: dict[str, int] = {}
    for code, debit, amount in lines:
        position = positions.get(code)
        if position is None:
            return unknown_account(code)
        change = changes.get(code, 0) + (
            amount if debit == position.account.debit_normal else -amount
        )
        if not -LIMIT < position.balance + change < LIMIT:
            return Problem("balance_too_large", f"{code} would reach 10^78 minor units")
        changes[code] = change
    for code, change in changes.items():
        position = positions[code]
        # An account that is already under its floor may still receive money.
        if change < 0 and position.floor is not None:
            shortfall = position.floor - (position.balance - position.held + change)
            if shortfall > 0:
                short = format_amount(shortfall, position.account.decimals)
                return Problem("insufficient_funds", f"{code} is {short} short")
    return None


def reverse(
    reversal: Reversal, original: Journal | None, reversed_by: str | None
) -> Posting | Problem:
    """The posting that undoes `original`, or why there is none."""
    if original is None:
        return Problem("unknown_journal", f"there is no journal {reversal.journal}")
    if original.owner not in (None, reversal.origin.owner):
        return Problem("not_owner", f"only {original.owner} may reverse journal {original.id}")
    if reversed_by is not None:
        return Problem("already_reversed", f"journal {original.id} was reversed by {reversed_by}")
    lines = [
        (entry.account, entry.direction == "credit", parse_written(entry.amount)[0])
        for entry in original.entries
    ]
    return Posting(
        reversal.id,
        reversal.fingerprint,
        reversal.origin,
        lines,
        "reversal",
        original.operation_id,
        reversal.effective_date,
        reversal.metadata,
    )
