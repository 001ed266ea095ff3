"""Reads SWIFT MT940, bare or in its envelope.

A statement, or a page of one, runs from an opening balance (:60F: or :60M:) to a closing one
(:62F: or :62M:). Each :61: between them is an entry, and the :86: after it describes it.
"""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache

from counterfoil.common.errors import Problem
from counterfoil.common.tabular.cells import Unreadable, quoted
from counterfoil.payments.statements.model import Entry, Statement
from counterfoil.payments.statements.mt940_narrative import describe
from counterfoil.payments.statements.tally import (
    Balance,
    Tally,
    invalid,
    minor_units,
    prose,
    reference,
    references,
    written,
)

MOST_FIELD = 100_000

TAG = re.compile(
    r"[\s\x01\x03\ufeff]*(?:[-{$].*\{4:)?"
    r":(2[01]|25P?|28C?|6[02][FM]?|6[145]|86|NS|13D?|34F|90[CD]):"
)
_HEADING = ("20", "21", "25", "25P", "28", "28C", "13", "13D")
# A point is not the standard's, and before three digits it could be a thousands separator.
_AMOUNT = r"([0-9]{1,30})(?:,([0-9]{0,18})|\.([0-9]{0,2}))?"
_BALANCE = re.compile(rf"([CD])([0-9]{{6}})([A-Z]{{3}}) *{_AMOUNT}\s*(?:-\}}?.*)?")
_ENTRY = re.compile(
    rf"([0-9]{{6}})([0-9]{{4}}| {{4}})?([RE]?[CD])[A-Z]? *{_AMOUNT}[A-Z][A-Z0-9 ]{{0,3}}(.*)"
)
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")
_NUMBER = re.compile(r"([0-9]{1,18})(?:/([0-9]{1,9}))?")
# A reversal of a credit takes money out.
_SIGNS = {"C": 1, "D": -1, "RC": -1, "RD": 1}


def read(lines: Iterable[str]) -> Iterator[Entry | Statement]:
    heading: dict[str, str] = {}
    page: _Page | None = None
    count = begun = 0
    for line, tag, texts in _fields(lines):
        try:
            if tag == "61" or tag.startswith("62"):
                if page is None:
                    raise Unreadable("no opening balance, :60F:, comes before it")
                yield from page.release()
                if tag == "61":
                    page.hold(line, texts)
                else:
                    yield page.close(_balance(texts[0]))
                    page, count, begun = None, count + 1, 0
            elif tag in ("86", "NS"):
                if page:
                    page.narrate(texts)
            elif tag.startswith("60"):
                if page:
                    raise _cut_short(page.statement.line)
                page = _Page(_statement(count, begun or line, heading), _balance(texts[0]))
            elif tag in _HEADING:
                heading = {} if tag == "20" else heading
                heading[tag[:2]], begun = texts[0].strip(), begun or line
            elif tag == "34F":
                raise Unreadable("this is an MT942 interim report, not an MT940 statement")
        except Unreadable as cause:
            raise invalid(f"line {line}", f"in :{tag}:, {cause}") from None
    if page or begun:
        raise _cut_short(page.statement.line if page else begun)


class _Page:
    def __init__(self, statement: Statement, opening: Balance) -> None:
        self.statement, self._opening, self._tally = statement, opening, Tally(statement)
        self._held: Entry | None = None
        self._narrative: list[str] = []
        self._supplement = ""

    def hold(self, line: int, texts: list[str]) -> None:
        """An entry waits for the :86: that may follow."""
        found = _ENTRY.fullmatch(texts[0].strip())
        if found is None:
            raise Unreadable(
                f"{quoted(texts[0][:30])} does not begin with a date, C or D, an amount and a "
                "type, as 2401310131C1234,50NTRF does"
            )
        valued, booked, mark, whole, after_comma, after_point, rest = found.groups("")
        statement, currency = self.statement, self._opening.currency
        if mark not in _SIGNS:
            statement.pending += 1
            return
        units = _SIGNS[mark] * minor_units(whole, after_comma or after_point, currency)
        days, amount = _days(valued, booked.strip()), written(units, currency)
        entry = Entry(statement.index, statement.account, line, *days, amount, currency)
        ours, _, theirs = rest.partition("//")
        entry.references, entry.bank_reference = (ours,), reference(theirs)
        entry.reversal = mark[0] == "R"
        self._held, self._supplement = self._tally.add(entry, units), " ".join(texts[1:])

    def narrate(self, texts: list[str]) -> None:
        if len(self._narrative) < 100:
            self._narrative += texts

    def release(self) -> Iterator[Entry]:
        entry, narrative = self._held, self._narrative
        self._held, self._narrative = None, []
        if entry:
            named, entry.counterparty, remittance = describe(narrative)
            # These two words say that the reference is in the narrative.
            ours = [text for text in entry.references if text.strip() not in ("EREF", "PREF")]
            # One of more than 16 characters is often given whole on the second line.
            supplement = self._supplement.strip()
            whole = "" if " " in supplement or _IBAN.fullmatch(supplement) else supplement
            entry.references = references([*named, *ours, whole])
            entry.remittance = prose(remittance or supplement)
            yield entry

    def close(self, closing: Balance) -> Statement:
        self._tally.check(self._opening, closing)
        return self._tally.finish()


def _fields(lines: Iterable[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each field's line, tag and lines of text."""
    start, tag, size, among_entries = 0, "", 0, False
    texts: list[str] = []
    for line, text in enumerate(lines, 1):
        found = TAG.match(text)
        # A narrative may be wrapped in the middle of a time, such as 09:20:15.
        if found and not (among_entries and found[1] in _HEADING):
            if tag:
                yield start, tag, texts
            start, tag, size, texts = line, found[1], 0, [text[found.end() :].rstrip("\n")]
            among_entries = tag == "61" or (among_entries and not tag.startswith("62"))
        elif text.strip():
            texts.append(text.rstrip("\n"))
            size += len(text)
            if size > MOST_FIELD:
                cause = f"a field has more than {MOST_FIELD:,} characters"
                raise Problem("too_large", f"line {start}: {cause}")
    if tag:
        yield start, tag, texts


def _statement(index: int, line: int, heading: dict[str, str]) -> Statement:
    statement = Statement(index, "mt940", line, prose(heading.get("20", "")))
    statement.account = reference(heading.get("25", ""))
    if statement.account is None:
        raise Unreadable("no account, :25:, comes before it")
    if found := _NUMBER.fullmatch(heading.get("28", "")):
        # Banks that do not number their statements write zero.
        statement.sequence = int(found[1]) or None
        statement.page = int(found[2]) if found[2] else None
    return statement


def _balance(text: str) -> Balance:
    found = _BALANCE.fullmatch(text.strip(" \t\x03\x1a"))
    if found is None:
        raise Unreadable(f"{quoted(text)} is not a balance such as C240131EUR1234,50")
    mark, day, currency, whole, after_comma, after_point = found.groups("")
    units = minor_units(whole, after_comma or after_point, currency)
    return Balance(_SIGNS[mark] * units, currency, _days(day, "")[0])


@lru_cache(maxsize=1024)
def _days(valued: str, booked: str) -> tuple[date, date]:
    """The booking date has no year, and may be in the one before or after its value date."""
    year = int(valued[:2])
    year += 1900 if year >= 80 else 2000
    value = _day(year, valued[2:])
    if not booked:
        return value, value
    months = int(booked[:2]) - value.month
    return _day(year + (months < -6) - (months > 6), booked), value


def _day(year: int, month_and_day: str) -> date:
    month, day = int(month_and_day[:2]), int(month_and_day[2:])
    # Banks that count 30 days to every month end February on its 30th.
    if month == 2 and day in (29, 30):
        day = monthrange(year, 2)[1]
    with suppress(ValueError):
        return date(year, month, day)
    raise Unreadable(f"{month_and_day} is not a month and a day")


def _cut_short(line: int) -> Problem:
    cause = "the statement that begins here has no closing balance, :62F:; it may be cut short"
    return invalid(f"line {line}", cause)
