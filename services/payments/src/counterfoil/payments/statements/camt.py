"""Reads camt.053 of any version. Banks' files often fail the XSD and add up, so it is not applied.

The money is in `Ntry`, and `TxDtls` only divide it. `CdtDbtInd` is the way that the money went,
even in a reversal.
"""

from collections.abc import Iterable, Iterator
from typing import IO

from lxml.etree import _Element as Element

from counterfoil.common.errors import Problem
from counterfoil.common.tabular.cells import Unreadable, quoted
from counterfoil.payments.iso20022.reading import Document, local
from counterfoil.payments.statements import camt_fields as camt
from counterfoil.payments.statements.camt_fields import AGAIN, Fields, gather
from counterfoil.payments.statements.model import Detail, Entry, Statement
from counterfoil.payments.statements.tally import (
    Balance,
    Tally,
    invalid,
    prose,
    reference,
    references,
    written,
)

MOST_DETAILS = 200_000

_NOT_BOOKED = ("PDNG", "INFO", "FUTR")
_BOOKED_BALANCES = ("OPBD", "PRCD", "CLBD", "ITBD")
_AMOUNTS = ("amount", "moved_amount", "converted_amount", "instructed_amount")


def read(source: IO[bytes]) -> Iterator[Entry | Statement]:
    document = Document(source, names=("GrpHdr", "Stmt", "Ntry", "TxDtls"))
    document.expect("camt.053")
    header: Fields = {}
    page = _Page(Statement(0, document.format, 0))
    transactions: list[Fields] = []
    for element in document.ended():
        name, parent = local(element), element.getparent()
        assert parent is not None
        try:
            if name == "TxDtls":
                transactions.append(gather(element, camt.TRANSACTION, {}))
                if len(transactions) > MOST_DETAILS:
                    cause = f"a batch has more than {MOST_DETAILS:,} payments"
                    raise Problem("too_large", f"line {element.sourceline}: {cause}")
            elif name == "Ntry":
                if entry := page.entry(element, parent, transactions):
                    yield entry
                transactions = []
            elif name == "Stmt":
                statement = page.close(element, header)
                yield statement
                page, transactions = _Page(Statement(statement.index + 1, document.format, 0)), []
            else:
                header = gather(element, camt.HEADER, {})
        except Unreadable as cause:
            raise invalid(f"line {element.sourceline}", f"in {name}, {cause}") from None
        # The parser may still be adding to this element's tail, so it goes next time.
        element.clear(keep_tail=True)
        earlier = element.getprevious()
        if earlier is not None and earlier.tag == element.tag:
            parent.remove(earlier)


class _Page:
    """One `Stmt`."""

    def __init__(self, statement: Statement) -> None:
        self._statement, self._tally = statement, Tally(statement)
        self._element: Element | None = None
        self._fields: Fields = {}
        self._balances: list[tuple[str, Balance]] = []

    def entry(self, element: Element, parent: Element, parts: list[Fields]) -> Entry | None:
        statement, line = self._statement, element.sourceline or 0
        if parent is not self._element:
            if self._element is not None or local(parent) != "Stmt":
                raise Unreadable("the entry is out of place: it belongs directly in a Stmt")
            self._element = parent
            self._read_head(parent[: parent.index(element)])
        fields = gather(element, camt.ENTRY, {})
        if (status := fields.get("status", "")) != "BOOK":
            if status not in _NOT_BOOKED:
                raise Unreadable(f"Sts must be BOOK, PDNG, INFO or FUTR, not {quoted(status)}")
            statement.pending += 1
            return None
        (size, currency), sign = camt.money(fields.get("amount")), camt.sign(fields)
        value = camt.day(fields.get("value"))
        booked = camt.day(fields.get("booked")) or value
        if booked is None:
            raise Unreadable("there is neither a BookgDt nor a ValDt")
        amount = written(sign * size, currency)
        entry = Entry(statement.index, statement.account, line, booked, value, amount, currency)
        entry.reversal = fields.get("reversal") in ("true", "1")
        _describe(entry, fields, parts, sign)
        if len(parts) > 1:
            self._divide(entry, sign * size, parts, sign)
        return self._tally.add(entry, sign * size)

    def close(self, element: Element, header: Fields) -> Statement:
        self._read_head(element)
        statement, fields = self._statement, self._fields
        statement.line, statement.id = element.sourceline or 0, prose(fields.get("id", ""))
        statement.sequence = camt.number(fields.get("sequence") or fields.get("legal_sequence"))
        statement.page = camt.number(fields.get("page") or header.get("page"))
        statement.first_day = camt.day(fields.get("first_day"))
        statement.last_day = camt.day(fields.get("last_day"))
        statement.currency = prose(fields.get("currency", ""))
        opening, closing = self._of("OPBD") or self._of("PRCD"), self._of("CLBD")
        # Pages are joined by interim balances.
        if statement.page is not None and (interim := self._of("ITBD")):
            if not opening and (closing or len(interim) > 1):
                opening, interim = interim[:1], interim[1:]
            closing = closing or interim[-1:]
        self._tally.check(opening[0] if opening else None, closing[-1] if closing else None)
        stated, held = camt.number(fields.get("count")), statement.entries + statement.pending
        if statement.page is None and stated not in (None, held, statement.entries):
            cause = f"TxsSummry counts {stated} entries, and the statement has {held}"
            self._tally.note(f"line {statement.line}: {cause}")
        return self._tally.finish()

    def _read_head(self, children: Iterable[Element]) -> None:
        self._fields, self._balances = gather(children, camt.STATEMENT, {}), []
        self._statement.account = reference(self._fields.get("account", ""))
        if self._statement.account is None or AGAIN in self._statement.account:
            raise Unreadable("the statement must name one account, in Acct/Id")
        for child in children:
            fields = gather(child, camt.BALANCE, {}) if local(child) == "Bal" else {}
            if fields.get("type") in _BOOKED_BALANCES:
                try:
                    size, currency = camt.money(fields.get("amount"))
                    units, day = camt.sign(fields) * size, camt.day(fields.get("day"))
                except Unreadable as cause:
                    raise invalid(f"line {child.sourceline}", f"in Bal, {cause}") from None
                self._balances.append((fields["type"], Balance(units, currency, day)))

    def _of(self, type: str) -> list[Balance]:
        """Those in the account's currency, if there are any."""
        found = [balance for named, balance in self._balances if named == type]
        return [each for each in found if each.currency == self._statement.currency] or found

    def _divide(self, entry: Entry, units: int, parts: list[Fields], sign: int) -> None:
        details, total, currency = [], 0, entry.currency
        for part in parts:
            text = next((part[n] for n in _AMOUNTS if part.get(n, "").startswith(currency)), None)
            if text is None:
                return
            own_sign = camt.sign(part) if "sign" in part else sign
            share = own_sign * camt.money(text)[0]
            total += share
            named = references([*_references(part), part.get("bank_reference", "")])
            party = _counterparty(part, own_sign, entry.reversal)
            details.append(Detail(written(share, currency), named, party, _remittance(part, {})))
        if total == units:
            entry.details = tuple(details)
        else:
            self._tally.note(
                f"line {entry.line}: the entry is of {entry.amount} and its details add up to "
                f"{written(total, currency)}, so it is read as one payment"
            )


def _describe(entry: Entry, fields: Fields, parts: list[Fields], sign: int) -> None:
    """A batch has only what all of its payments share."""
    part = parts[0] if parts else {}
    if len(parts) > 1:
        shared = set(part.get("batch", "").split(AGAIN))
        for other in parts:
            shared.intersection_update(other.get("batch", "").split(AGAIN))
        part = {"batch": AGAIN.join(sorted(shared))}
    named = [*_references(part), *fields.get("batch", "").split(AGAIN), fields.get("number", "")]
    inner = part.get("bank_reference", "")
    entry.bank_reference = reference(fields.get("bank_reference", ""))
    if entry.bank_reference is None:
        entry.bank_reference = reference(inner)
    elif inner != entry.bank_reference:
        named.append(inner)
    entry.references = references(named)
    entry.counterparty = _counterparty(part, sign, entry.reversal)
    entry.remittance = _remittance(part, fields)


def _references(part: Fields) -> list[str]:
    kinds = [part[name] for name in ("end_to_end", "own", "other", "batch") if name in part]
    return AGAIN.join(kinds).split(AGAIN)


def _counterparty(part: Fields, sign: int, reversal: bool) -> str | None:
    """The parties of a return or reversal keep the roles that they had in the payment."""
    if reversal or "returned" in part:
        sign = -sign
    return prose(part.get("debtor" if sign > 0 else "creditor", ""))


def _remittance(part: Fields, fields: Fields) -> str | None:
    return prose(part.get("remittance") or part.get("note") or fields.get("note", ""))
