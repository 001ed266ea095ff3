"""Turns a request into a draft. Cheapest checks first: entry count, amounts, balance.

A request that fails here is invalid whatever the books hold, so it does not use up its id.
"""

from collections.abc import Iterable, Iterator, Mapping

from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import fingerprint
from counterfoil.common.messages.commands import (
    JournalFields,
    JournalRequest,
    ReversalRequest,
    ReverseJournal,
    TransferRequest,
    VoidId,
)
from counterfoil.common.money import canonical, format_amount, parse_amount
from counterfoil.ledger.journals.model import Doomed, Draft, Line, Posting, Reversal
from counterfoil.ledger.journals.rules import unknown_account
from counterfoil.ledger.model import Origin

Request = TransferRequest | JournalRequest | ReverseJournal | VoidId
# Account, whether it is a debit, and the amount as it was written.
_Written = tuple[str, bool, str]


def currencies(requests: Iterable[Request]) -> set[str]:
    return {currency_of(account) for request in requests for account in _accounts(request)}


def draft(id: str, request: Request, origin: Origin, known: Mapping[str, int]) -> Draft:
    if type(request) is VoidId:
        return Doomed(id, None, origin, Problem("voided", f"{id} was voided before it was used"))
    if isinstance(request, TransferRequest):
        written = [(request.debit, True, request.amount), (request.credit, False, request.amount)]
        return _posting(id, request, origin, written, request.kind or "transfer", known)
    if isinstance(request, JournalRequest):
        written = [(e.account, e.direction == "debit", e.amount) for e in request.entries]
        return _posting(id, request, origin, written, request.kind or "journal", known)
    assert isinstance(request, ReverseJournal)
    meaning = fingerprint("reversal", request.journal, _options(request))
    return Reversal(
        id, meaning, origin, request.journal, request.effective_date, request.metadata or {}
    )


def _posting(
    id: str,
    request: JournalFields,
    origin: Origin,
    written: list[_Written],
    kind: str,
    known: Mapping[str, int],
) -> Posting | Doomed:
    if len(written) < 2:
        raise Problem("too_few_entries", "a journal needs two entries or more")
    # A transfer and a journal of the same two entries mean the same, as do "10" and "10.00".
    entries = [(account, debit, canonical(amount)) for account, debit, amount in written]
    meaning = fingerprint("journal", entries, request.kind, request.operation_id, _options(request))
    lines: list[Line] = []
    amount, parsed = 0, None
    net_debit: dict[str, int] = {}
    for account, debit, text in written:
        currency = currency_of(account)
        if currency not in known:
            # No such asset means no such account. That depends on state, so it is recorded.
            return Doomed(id, meaning, origin, unknown_account(account), request.operation_id)
        if (text, currency) != parsed:  # both sides of a transfer say the same
            amount, parsed = parse_amount(text, currency, known[currency]), (text, currency)
        net_debit[currency] = net_debit.get(currency, 0) + (amount if debit else -amount)
        lines.append((account, debit, amount))
    for currency, net in net_debit.items():
        if net:
            more, less = ("debits", "credits") if net > 0 else ("credits", "debits")
            gap = format_amount(abs(net), known[currency])
            raise Problem("unbalanced", f"{currency} {more} exceed {less} by {gap}")
    metadata = request.metadata or {}
    return Posting(
        id, meaning, origin, lines, kind, request.operation_id, request.effective_date, metadata
    )


def _options(request: JournalFields | ReversalRequest) -> dict[str, object]:
    """Only what was given, so that a field added later leaves old fingerprints as they are."""
    options: dict[str, object] = {}
    if request.effective_date:
        options["effective_date"] = request.effective_date
    if request.metadata:
        options["metadata"] = sorted(request.metadata.items())
    return options


def _accounts(request: Request) -> Iterator[str]:
    if isinstance(request, TransferRequest):
        yield request.debit
        yield request.credit
    elif isinstance(request, JournalRequest):
        yield from (entry.account for entry in request.entries)
