"""When a journal may be posted or reversed, and when an atomic batch may go through."""

from collections.abc import Container, Mapping
from copy import copy
from datetime import date

from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import Journal
from counterfoil.ledger.journals import future_credits
from counterfoil.ledger.journals.drafts import in_member
from counterfoil.ledger.writing.model import (
    Atomic,
    Doomed,
    Draft,
    Position,
    Posting,
    Result,
    Reversal,
    lines_of,
)
from counterfoil.ledger.writing.rules import check_lines, same_account


def check_two_accounts(draft: Draft) -> Problem | None:
    """A new transfer needs two accounts. Books may hold ones that do not, which stay reversible."""
    if type(draft) is Posting:
        lines = draft.lines
        if len(lines) == 2 and lines[0][0] == lines[1][0]:
            return same_account(lines[0][0])
    elif type(draft) is Atomic:
        for at, member in enumerate(draft.members):
            if problem := check_two_accounts(member):
                return in_member(at, problem)
    return None


def reversible(
    reversal: Reversal, original: Result | None, reversed_by: str | None
) -> Journal | Problem:
    """The journal to undo, or why there is none."""
    if not isinstance(original, Journal):
        return Problem("unknown_journal", f"there is no journal {reversal.journal}")
    if original.owner not in (None, reversal.origin.owner):
        return Problem("not_owner", f"only {original.owner} may reverse journal {original.id}")
    if reversed_by is not None:
        return Problem("already_reversed", f"journal {original.id} was reversed by {reversed_by}")
    return original


def reverse(reversal: Reversal, original: Journal, today: date) -> Posting:
    """The posting that undoes `original`.

    By default it is never dated before the original. Otherwise the balances between the two dates,
    and the interest on them, would count the reversal alone.
    """
    return Posting(
        id=reversal.id,
        fingerprint=reversal.fingerprint,
        origin=reversal.origin,
        operation_id=original.operation_id,
        lines=[(account, not debit, amount) for account, debit, amount in lines_of(original)],
        expects=(),
        kind="reversal",
        effective_date=reversal.effective_date or max(today, original.effective_date),
        metadata=reversal.metadata,
    )


def rehearse(
    atomic: Atomic, positions: Mapping[str, Position], used_ids: Container[str], today: date
) -> list[Posting] | Problem:
    """Play the members on copies of the positions. Gives them all, or the first one's refusal."""
    copies: dict[str, Position] = {}
    postings = []
    for at, member in enumerate(atomic.members):
        if member.id in used_ids:
            return in_member(at, Problem("member_id_used", f"{member.id} has an outcome already"))
        if isinstance(member, Doomed):
            return in_member(at, member.problem)
        for code, _, _ in member.lines:
            if code in positions and code not in copies:
                copies[code] = copy(positions[code])
        if problem := check_lines(member.lines, member.expects, copies):
            return in_member(at, problem)
        for code, debit, amount in member.lines:
            copies[code].enter(debit, amount)
        if member.effective_date and member.effective_date > today:
            future_credits.defer(member.lines, copies, adds=True, takes_back=False)
        postings.append(member)
    return postings
