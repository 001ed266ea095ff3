"""Turns one currency's totals into each report.

Accrued interest comes in as the journal that would post it: a pair of totals that balance.
"""

from collections.abc import Iterable, Mapping
from datetime import date
from fractions import Fraction
from math import ceil, trunc

from counterfoil.common.chart import (
    CUSTOMER_PREFIX,
    FLOAT_PREFIX,
    FX_PREFIX,
    RESERVE_PREFIX,
    normal_side,
)
from counterfoil.common.cover import float_cover
from counterfoil.common.money import canonical, format_amount
from counterfoil.common.vocabulary import Basis, ProductKind
from counterfoil.ledger.interest.rules import PARTS, counterpart
from counterfoil.ledger.reports.model import (
    BalanceSheet,
    CurrencyBooks,
    FloatCover,
    FxExposure,
    InterestMargin,
    ProfitAndLoss,
    ReportLine,
    ReportSection,
    ReservePosition,
    Total,
    TrialBalance,
    TrialLine,
)

_BASES: tuple[Basis, ...] = ("posted", "accrued")
_EXTRA_PLACES, _RATIO_PLACES, _DAYS_A_YEAR = 6, 6, 365


def accrued(kind: ProductKind, currency: str, before: int, after: int) -> list[Total]:
    """From the parts accrued at each end. Each is cut to whole units, so that periods add up."""
    units = trunc(Fraction(after, PARTS)) - trunc(Fraction(before, PARTS))
    type, net = ("liability", -units) if kind == "deposit" else ("asset", units)
    heading = f"{type}.accrued_interest.{kind}.{currency}"
    pair = [Total(heading, "accrued", net), Total(counterpart(heading, kind), "accrued", -net)]
    return pair if units else []


def trial_balance(books: CurrencyBooks) -> TrialBalance:
    def shown(units: int) -> str:
        return format_amount(max(units, 0), books.decimals)

    debits = sum(total.net for total in books.totals if total.net > 0)
    credits = -sum(total.net for total in books.totals if total.net < 0)
    lines = [TrialLine(t.heading, t.basis, shown(t.net), shown(-t.net)) for t in books.totals]
    return TrialBalance(books.currency, lines, shown(debits), shown(credits), debits == credits)


def balance_sheet(books: CurrencyBooks) -> BalanceSheet:
    assets, liabilities, equity = (_lines(books, t) for t in ("asset.", "liability.", "equity."))
    for basis in _BASES:
        earned = _sum(books, "revenue.", basis) - _sum(books, "expense.", basis)
        if earned or basis == "posted":
            equity.append(("earnings to date", basis, earned))
    return BalanceSheet(
        books.currency,
        _section(assets, books.decimals),
        _section(liabilities, books.decimals),
        _section(equity, books.decimals),
        balanced=_total(assets) == _total(liabilities) + _total(equity),
    )


def profit_and_loss(books: CurrencyBooks) -> ProfitAndLoss:
    revenue, expenses = _lines(books, "revenue."), _lines(books, "expense.")
    return ProfitAndLoss(
        books.currency,
        _section(revenue, books.decimals),
        _section(expenses, books.decimals),
        format_amount(_total(revenue) - _total(expenses), books.decimals),
    )


def cover(books: CurrencyBooks) -> FloatCover:
    held, owed = _sum(books, FLOAT_PREFIX), _sum(books, "liability.")
    return FloatCover(
        books.currency,
        float=format_amount(held, books.decimals),
        liabilities=format_amount(owed, books.decimals),
        float_surplus=format_amount(held - owed, books.decimals),
        float_cover=float_cover(held, owed),
        covered=held >= owed,
        accrued_interest=format_amount(_sum(books, "liability.", "accrued"), books.decimals),
    )


def exposure(books: CurrencyBooks) -> FxExposure:
    assets, owed = _sum(books, "asset."), _sum(books, "liability.")
    interest = _sum(books, "asset.", "accrued") - _sum(books, "liability.", "accrued")
    figures = _sum(books, FX_PREFIX), assets, owed, interest, assets - owed + interest
    return FxExposure(books.currency, *(format_amount(each, books.decimals) for each in figures))


def reserve(books: CurrencyBooks, elsewhere: int, ratio: Fraction) -> ReservePosition:
    """`elsewhere` is in accounts that have a reserve product and are not named as reserves."""
    deposits, held = _sum(books, CUSTOMER_PREFIX), _sum(books, RESERVE_PREFIX) + elsewhere
    required = ceil(ratio * max(deposits, 0))
    interest = _sum(books, "asset.accrued_interest.reserve.", "accrued")
    return ReservePosition(
        books.currency,
        deposits=format_amount(deposits, books.decimals),
        ratio=canonical(_rounded(ratio, _RATIO_PLACES)),
        required=format_amount(required, books.decimals),
        held=format_amount(held, books.decimals),
        excess=format_amount(held - required, books.decimals),
        met=held >= required,
        accrued_interest=format_amount(interest, books.decimals),
    )


def margin(
    day: date,
    currency: str,
    decimals: int,
    deposits: int,
    interest: Mapping[ProductKind, tuple[int, int]],
) -> InterestMargin:
    """`interest` is the parts that were earned and restated."""

    def shown(parts: int) -> str:
        return _rounded(Fraction(parts, PARTS * 10**decimals), decimals + _EXTRA_PLACES)

    loan, central, paid = (interest.get(kind, (0, 0)) for kind in _KINDS)
    net, restated = (loan[at] + central[at] - paid[at] for at in (0, 1))
    exactly = Fraction(net * _DAYS_A_YEAR, PARTS * deposits) if deposits > 0 else None
    return InterestMargin(
        day,
        currency,
        loan_interest=shown(loan[0]),
        reserve_interest=shown(central[0]),
        deposit_interest=shown(paid[0]),
        net_interest=shown(net),
        restated=shown(restated),
        deposits=format_amount(deposits, decimals),
        margin=None if exactly is None else _rounded(exactly, _RATIO_PLACES),
        margin_exactly=None if exactly is None else str(exactly),
    )


_KINDS: tuple[ProductKind, ...] = ("loan", "reserve", "deposit")
# A heading, its basis, and its amount on the normal side.
_Line = tuple[str, Basis, int]


def _lines(books: CurrencyBooks, prefix: str) -> list[_Line]:
    sign = 1 if normal_side(prefix) == "debit" else -1
    return [
        (t.heading, t.basis, sign * t.net) for t in books.totals if t.heading.startswith(prefix)
    ]


def _total(lines: Iterable[_Line]) -> int:
    return sum(units for _, _, units in lines)


def _sum(books: CurrencyBooks, prefix: str, basis: Basis = "posted") -> int:
    return _total(line for line in _lines(books, prefix) if line[1] == basis)


def _section(lines: list[_Line], decimals: int) -> ReportSection:
    return ReportSection(
        [ReportLine(name, basis, format_amount(units, decimals)) for name, basis, units in lines],
        format_amount(_total(lines), decimals),
    )


def _rounded(value: Fraction, places: int) -> str:
    return format_amount(round(value * 10**places), places)
