"""The dates, amounts, signs and statuses in a bank's CSV."""

import re
from datetime import date
from functools import lru_cache

from counterfoil.common.tabular.amounts import MARKS, Amounts, Unit
from counterfoil.common.tabular.cells import Unreadable, literal, quoted
from counterfoil.common.tabular.dates import Dates
from counterfoil.payments.statements.csv_columns import Layout, plain
from counterfoil.payments.statements.model import Profile

_IN = "c cr credit crdt in h haben bij gutschrift + deposit incoming"
_OUT = "d dr db debit dbit out s soll af lastschrift belastung - withdrawal outgoing"
_BOOKED = "booked book posted completed complete cleared settled paid succeeded success gebucht"
_NOT_BOOKED = (
    "pending pdng processing scheduled authorised authorized failed declined rejected cancelled"
    " canceled reverted vorgemerkt offen"
)
_STATUSES = dict.fromkeys(["", *_BOOKED.split()], True) | dict.fromkeys(_NOT_BOOKED.split(), False)
_KINDS = ("type", "transactiontype", "typ", "art", "umsatzart", "buchungsart", "tipo")
_SHORT_YEAR = re.compile(r"([0-9]{1,2})([-/. ])([0-9]{1,2}|[A-Za-z]{3})\2([0-9]{2})( .*)?")
_DOTTED = re.compile(r"[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}")
_CONTINENTAL = re.compile(
    r".*datum|buchung|valuta|wert|fecha|data|date(?:de|d?operation|comptable|valeur)"
)
_AS_NUMBER = re.compile(
    r"[0-9](?:[.,][0-9]+)?(?P<exponent>[eE]\+[0-9]+)|(?P<whole>[0-9]{5,})\.0"
    r"|[1-9][0-9]{0,2}(?:[,.\xa0][0-9]{3}){2,}"
)
_NOTHING = ("", "-", "--", "\u2013", "\u2014")
_POSITIVE = 'put "positive": "credit" in a profile if a positive amount is money in, or "debit"'


class Days(dict[str, date]):
    def __init__(self, layout: Layout, profile: Profile) -> None:
        self._order = profile.dates
        self._dates = Dates(
            None if profile.dates == "ymd" else profile.dates,
            lambda: layout.cells("date", "value_date"),
            'put "dates": "dmy" or "mdy" in a profile',
            "the profile",
            "dmy" if _day_is_first(layout) else None,
        )

    def __missing__(self, cell: str) -> date:
        text = literal(cell)
        if short := _SHORT_YEAR.fullmatch(text):
            if self._order is None:
                advice = 'put "dates": "dmy", "mdy" or "ymd" in a profile'
                raise Unreadable(f"the date {quoted(text)} has a year of two digits; {advice}")
            text = f"{short[1]}-{short[3]}-20{short[4]}"
            if self._order == "ymd":
                text = f"20{short[1]}-{short[3]}-{short[4]}"
        if len(self) > 50_000:
            self.clear()
        self[cell] = day = date.fromisoformat(self._dates[text])
        return day


def _day_is_first(layout: Layout) -> bool:
    """On the Continent 03.08.2022 is always in August. In English it may be in March."""
    columns = [layout.at(role) for role in ("date", "value_date") if role in layout.columns]
    dates = {literal(cell) for at in columns for cell in layout.sampled(at)}
    if not all(_DOTTED.match(text) for text in dates if any(map(str.isdigit, text))):
        return False
    return bool(_CONTINENTAL.match(plain(layout.table.header[columns[0]])))


class Statuses:
    def __init__(self, profile: Profile) -> None:
        self._booked = {word.strip().casefold() for word in profile.booked_words}

    def is_booked(self, cell: str) -> bool:
        if self._booked:
            return cell.strip().casefold() in self._booked
        if (booked := _booked(cell)) is None:
            advice = 'list the statuses of booked rows in a profile, as "booked_words": ["..."]'
            raise Unreadable(f"the status {quoted(cell)} is not known; {advice}")
        return booked


@lru_cache(maxsize=256)
def _booked(cell: str) -> bool | None:
    return _STATUSES.get(plain(cell))


def identifier(cell: str) -> str:
    """An account or a reference, which a spreadsheet may have taken for a number."""
    text = literal(cell)
    if not (found := _AS_NUMBER.fullmatch(text)):
        return text
    if found["exponent"]:
        raise Unreadable(
            f"{quoted(text)} is how a spreadsheet shortens a long account number or reference; "
            "use the file as the bank gave it"
        )
    return found["whole"] or re.sub(r"\D", "", text)


def says_pending(cell: str) -> bool:
    return _booked(cell) is False


class Money:
    """A row's signed amount. Some doubts about signs show only once every row has been seen."""

    def __init__(self, layout: Layout, profile: Profile) -> None:
        self._layout, self._positive = layout, profile.positive
        self._amounts = Amounts(
            MARKS.get(profile.decimal or ""),
            lambda: layout.cells("amount", "credit", "debit", "balance"),
            None,
            'put "decimal": "point" or "comma" in a profile',
            "the profile",
        )
        self._ways = dict.fromkeys(_IN.split(), 1) | dict.fromkeys(_OUT.split(), -1)
        for words, way in ((profile.credit_words, 1), (profile.debit_words, -1)):
            self._ways |= {word.strip().casefold(): way for word in words}
        self._amount, self._credit, self._debit = map(layout.at, ("amount", "credit", "debit"))
        self._direction = layout.at("direction")
        if self._amount >= 0 and self._direction < 0 and "direction" not in profile.columns:
            self._direction = next(filter(self._holds_ways, layout.spare()), -1)
        # Nothing but the amounts themselves says which way the money went.
        self.by_sign = self._amount >= 0 and self._direction < 0 and not profile.positive
        self.any_out = self._any_bare = False
        self._debit_signs: set[bool] = set()
        self._marks: set[str] = set()

    def text(self, row: list[str]) -> str:
        """Empty if the row has no amount."""
        if self._amount >= 0:
            text = row[self._amount].strip()
            return "" if text in _NOTHING else text
        credit, debit = row[self._credit].strip(), row[self._debit].strip()
        return credit if credit not in _NOTHING else "" if debit in _NOTHING else debit

    def number(self, text: str, unit: Unit) -> int:
        text = text.strip()
        if text in _NOTHING:
            return 0
        if text[0] == "-" and text[1].isdigit() and text[-1].isdigit():
            return -self._amounts.units(text[1:], unit)
        if mark := _mark(text):
            units = self._amounts.units(text[:-2].rstrip(), unit)
            if units < 0:
                raise Unreadable(f"{quoted(text)} has both a minus sign and {mark}")
            return units if mark == "CR" else -units
        return self._amounts.units(literal(text) if text[0] == "=" else text, unit)

    def units(self, row: list[str], unit: Unit) -> int:
        if self._amount < 0:
            credit = self.number(row[self._credit], unit)
            debit = self.number(row[self._debit], unit)
            if credit and debit:
                raise Unreadable("it has both a credit and a debit")
            return credit or self._out(debit)
        text = row[self._amount].strip()
        units = self.number(text, unit)
        if self._direction >= 0 and units:
            return self._directed(units, row[self._direction])
        mark = _mark(text)
        if units:
            self._marks.add(mark)
            self._any_bare = self._any_bare or not (mark or "+" in text)
        self.any_out = self.any_out or units < 0
        return -units if self._positive == "debit" and not mark else units

    def stated(self, row: list[str], unit: Unit) -> int:
        """A balance that is written where amounts are."""
        if self._amount < 0:
            return self.number(row[self._credit], unit) - abs(self.number(row[self._debit], unit))
        units = self.number(row[self._amount], unit)
        in_debit = self._ways.get(row[self._direction].strip().casefold()) == -1
        return -abs(units) if in_debit else units

    def check_signs(self, checked_by_balance: bool) -> None:
        if not self.by_sign or checked_by_balance:
            return
        if self._marks == {"CR", ""}:
            raise Unreadable(f"some amounts are marked CR and others have no mark; {_POSITIVE}")
        for column in () if self.any_out else self._layout.spare():
            words = {cell.casefold() for cell in self._layout.sampled(column)}
            kind = plain(self._layout.table.header[column]) in _KINDS and len(words) > 1
            if kind or any(len(word) > 1 and self._ways.get(word) == -1 for word in words):
                raise Unreadable(
                    f"no amount is negative, and {self._layout.heading(column)} may say which are "
                    'money out. If so, give a profile {"columns": {"direction": "..."}} with '
                    f'"credit_words" and "debit_words"; if not, {_POSITIVE}'
                )

    def assumption(self) -> str | None:
        """A day of receipts looks just like a list of card spending."""
        if not self.by_sign or self.any_out or not self._any_bare:
            return None
        return (
            f"column {self._layout.heading(self._amount)}: no amount has a sign and no balance "
            f"shows which way they went, so all are read as money in; {_POSITIVE}"
        )

    def against_balance(self) -> Unreadable:
        return Unreadable(
            f"the balance falls where an amount is positive; {_POSITIVE}, or name the column "
            'that says which, as {"columns": {"direction": "..."}}'
        )

    def _holds_ways(self, column: int) -> bool:
        """A column of nothing but one letter or dash could be anything."""
        words = {cell.casefold() for cell in self._layout.sampled(column)} - {""}
        if not words or not words.issubset(self._ways):
            return False
        kind = plain(self._layout.table.header[column]) in _KINDS
        return kind or len({self._ways[word] for word in words}) > 1 or len(min(words)) > 1

    def _directed(self, units: int, cell: str) -> int:
        way = self._ways.get(cell.strip().casefold())
        if way is None:
            advice = 'list it in a profile under "credit_words" or "debit_words"'
            raise Unreadable(f"{quoted(cell)} does not say which way the money went; {advice}")
        if way > 0 and units < 0 and not self._positive:
            raise Unreadable(f"a credit is negative; if it is money out, {_POSITIVE}")
        return units if way > 0 else self._out(units)

    def _out(self, debit: int) -> int:
        """Some banks sign their debits and some do not. One of the other sign is a reversal."""
        if self._positive:
            return debit if self._positive == "credit" else -debit
        if debit:
            self._debit_signs.add(debit < 0)
        if len(self._debit_signs) > 1:
            raise Unreadable(
                'some debits are negative and some positive; put "positive": "debit" in a profile '
                'if a positive debit is money out, or "credit" if it is money back'
            )
        return -abs(debit)


def _mark(text: str) -> str:
    """The CR or DR after an amount. IDR is a currency."""
    mark = text[-2:].upper()
    return mark if mark in ("CR", "DR") and not text[-3:-2].isalpha() else ""
