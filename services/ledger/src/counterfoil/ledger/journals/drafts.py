"""Drafts journals. Cheapest checks first: entry count, amounts, then balance in each currency."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.commands import (
    EntryRequest,
    Forcible,
    JournalFields,
    JournalRequest,
    PostBatch,
    PostJournal,
    PostTransfer,
    ReversalRequest,
    ReverseJournal,
    TransferRequest,
)
from counterfoil.common.money import canonical, format_amount, parse_amount
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Atomic, Doomed, Expectation, Line, Posting, Reversal
from counterfoil.ledger.writing.rules import unknown_account

# Account, whether it is a debit, and the amount as it was written.
Written = tuple[str, bool, str]

_MAX_ATOMIC_ENTRIES = 10_000
_FORCIBLE = (PostJournal, PostTransfer)


def transfer(
    id: str, request: TransferRequest, origin: Origin, known: Mapping[str, int]
) -> Posting | Doomed:
    written = [(request.debit, True, request.amount), (request.credit, False, request.amount)]
    expects = []
    if request.debit_version is not None:
        expects.append((request.debit, request.debit_version))
    if request.credit_version is not None:
        expects.append((request.credit, request.credit_version))
    return _posting(id, request, origin, written, expects, request.kind or "transfer", known)


def journal(
    id: str, request: JournalRequest, origin: Origin, known: Mapping[str, int]
) -> Posting | Doomed:
    if len(request.entries) < 2:
        raise Problem("too_few_entries", "a journal needs two entries or more")
    written, expects = read_entries(request.entries)
    return _posting(id, request, origin, written, expects, request.kind or "journal", known)


def reversal(
    id: str, request: ReverseJournal, origin: Origin, known: Mapping[str, int]
) -> Reversal:
    meaning = fingerprint("reversal", request.journal, options(request, ()))
    return Reversal(
        id,
        meaning,
        origin,
        request.operation_id,
        request.journal,
        request.effective_date,
        request.metadata or {},
    )


def atomic(id: str, request: PostBatch, origin: Origin, known: Mapping[str, int]) -> Atomic:
    if sum(1 for _ in accounts_of_members(request)) > _MAX_ATOMIC_ENTRIES:
        raise Problem("invalid_request", f"a batch holds at most {_MAX_ATOMIC_ENTRIES:,} entries")
    members = []
    for at, member in enumerate(request.journals):
        try:
            its_id = origin.admit(member.id) if member.id else derive_id("member", id, at)
            members.append(
                transfer(its_id, member, origin, known)
                if isinstance(member, TransferRequest)
                else journal(its_id, member, origin, known)
            )
        except Problem as problem:
            raise in_member(at, problem) from None
    if len({id, *(member.id for member in members)}) <= len(members):
        raise Problem("invalid_request", "the batch and each of its journals need different ids")
    meaning = fingerprint("batch", [(member.id, member.fingerprint) for member in members])
    return Atomic(id, meaning, origin, None, members)


def in_member(at: int, problem: Problem) -> Problem:
    return Problem(problem.code, f"journals.{at}: {problem.detail}")


def accounts_of(request: TransferRequest | JournalRequest) -> Iterable[str]:
    if isinstance(request, TransferRequest):
        return request.debit, request.credit
    return [entry.account for entry in request.entries]


def accounts_of_members(request: PostBatch) -> Iterable[str]:
    return (code for member in request.journals for code in accounts_of(member))


def read_entries(entries: Sequence[EntryRequest]) -> tuple[list[Written], list[Expectation]]:
    return (
        [(e.account, e.direction == "debit", e.amount) for e in entries],
        [(e.account, e.expected_version) for e in entries if e.expected_version is not None],
    )


def parse_lines(written: Sequence[Written], known: Mapping[str, int]) -> list[Line] | Problem:
    """No such asset means no such account. That depends on state, so it is returned, not raised."""
    lines: list[Line] = []
    amount, parsed = 0, None
    for account, debit, text in written:
        currency = currency_of(account)
        if currency not in known:
            return unknown_account(account)
        if (text, currency) != parsed:  # both sides of a transfer say the same
            amount, parsed = parse_amount(text, currency, known[currency]), (text, currency)
        lines.append((account, debit, amount))
    return lines


def imbalances(lines: Iterable[Line]) -> dict[str, int]:
    """Debits less credits, in each currency where they differ."""
    net: dict[str, int] = {}
    for account, debit, amount in lines:
        currency = currency_of(account)
        net[currency] = net.get(currency, 0) + (amount if debit else -amount)
    return {currency: gap for currency, gap in net.items() if gap} if any(net.values()) else {}


def options(
    request: JournalFields | ReversalRequest, expects: Sequence[Expectation]
) -> dict[str, object]:
    """Only what was given, so that a field added later leaves old fingerprints as they are."""
    given: dict[str, object] = {}
    if request.effective_date:
        given["effective_date"] = request.effective_date
    if request.metadata:
        given["metadata"] = sorted(request.metadata.items())
    if expects:
        given["expects"] = expects
    return given


def _posting(
    id: str,
    request: JournalFields,
    origin: Origin,
    written: list[Written],
    expects: list[Expectation],
    kind: str,
    known: Mapping[str, int],
) -> Posting | Doomed:
    # isinstance is slow on a pydantic model that it does not match, and this is the hot path.
    force = origin.admit_force(cast(Forcible, request).force) if type(request) in _FORCIBLE else ()
    # A transfer and a journal of the same two entries mean the same, as do "10" and "10.00".
    entries = [(account, debit, canonical(amount)) for account, debit, amount in written]
    operation = request.operation_id
    meaning = fingerprint("journal", entries, request.kind, operation, options(request, expects))
    lines = parse_lines(written, known)
    if isinstance(lines, Problem):
        return Doomed(id, meaning, origin, operation, lines)
    for currency, gap in imbalances(lines).items():
        more, less = ("debits", "credits") if gap > 0 else ("credits", "debits")
        by = format_amount(abs(gap), known[currency])
        raise Problem("unbalanced", f"{currency} {more} exceed {less} by {by}")
    day, metadata = request.effective_date, request.metadata or {}
    return Posting(id, meaning, origin, operation, lines, expects, kind, day, metadata, force)
