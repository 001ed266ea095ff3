"""Turns one currency's totals into each report.

Accrued interest comes in as the journal that would post it: a pair of totals that balance.

Every figure is gross. A liability that is overdrawn is an asset, and a float, a reserve or a loan
that is overdrawn is a liability. Neither lowers the other accounts of its heading.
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
        return format_amount(units, books.decimals)

    lines, debits, credits = [], 0, 0
    for total in books.totals:
        gross = _gross(total)
        normal, other = max(gross, 0), max(-gross, 0) + total.overdrawn
        debit, credit = (normal, other) if _sign(total.heading) > 0 else (other, normal)
        lines.append(TrialLine(total.heading, total.basis, shown(debit), shown(credit)))
        debits, credits = debits + debit, credits + credit
    return TrialBalance(books.currency, lines, shown(debits), shown(credits), debits == credits)


def balance_sheet(books: CurrencyBooks) -> BalanceSheet:
    assets, liabilities, equity = (_side(books, t) for t in ("asset.", "liability.", "equity."))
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
    held, owed = _sum(books, FLOAT_PREFIX), _sum(books, "liability.") + _overdrawn(books, "asset.")
    overdrafts = _overdrawn(books, CUSTOMER_PREFIX)
    return FloatCover(
        books.currency,
        float=format_amount(held, books.decimals),
        liabilities=format_amount(owed, books.decimals),
        float_surplus=format_amount(held - owed, books.decimals),
        float_cover=float_cover(held, owed),
        covered=held >= owed,
        accrued_interest=format_amount(_sum(books, "liability.", "accrued"), books.decimals),
        overdrafts=format_amount(overdrafts, books.decimals),
        receivables=format_amount(_overdrawn(books, "liability.") - overdrafts, books.decimals),
        float_overdrawn=format_amount(_overdrawn(books, FLOAT_PREFIX), books.decimals),
    )


def exposure(books: CurrencyBooks) -> FxExposure:
    assets = _sum(books, "asset.") + _overdrawn(books, "liability.")
    owed = _sum(books, "liability.") + _overdrawn(books, "asset.")
    interest = _sum(books, "asset.", "accrued") - _sum(books, "liability.", "accrued")
    figures = _sum(books, FX_PREFIX), assets, owed, interest, assets - owed + interest
    return FxExposure(books.currency, *(format_amount(each, books.decimals) for each in figures))


def reserve(books: CurrencyBooks, elsewhere: int, ratio: Fraction) -> ReservePosition:
    """`elsewhere` is in accounts that have a reserve product and are not named as reserves."""
    deposits = _sum(books, CUSTOMER_PREFIX)
    held = _sum(books, RESERVE_PREFIX) - _overdrawn(books, RESERVE_PREFIX) + elsewhere
    required = ceil(ratio * deposits)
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
        overdrafts=format_amount(_overdrawn(books, CUSTOMER_PREFIX), books.decimals),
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


def _sign(heading: str) -> int:
    return 1 if normal_side(heading) == "debit" else -1


def _gross(total: Total) -> int:
    """The heading on its normal side, without the accounts that are overdrawn."""
    return _sign(total.heading) * total.net + total.overdrawn


def _lines(books: CurrencyBooks, prefix: str) -> list[_Line]:
    return [(t.heading, t.basis, _gross(t)) for t in books.totals if t.heading.startswith(prefix)]


def _overdrawn(books: CurrencyBooks, prefix: str) -> int:
    return sum(total.overdrawn for total in books.totals if total.heading.startswith(prefix))


def _side(books: CurrencyBooks, prefix: str) -> list[_Line]:
    """A section of the balance sheet, with what is overdrawn in the opposite section."""
    found = {(heading, basis): units for heading, basis, units in _lines(books, prefix)}
    for total in books.totals:
        if total.overdrawn and (heading := _opposite(total, books)).startswith(prefix):
            found[heading, total.basis] = found.get((heading, total.basis), 0) + total.overdrawn
    in_order = sorted(found.items(), key=lambda line: line[0][0])
    return [(heading, basis, units) for (heading, basis), units in in_order if units]


def _opposite(total: Total, books: CurrencyBooks) -> str:
    """The overdrawn part of `liability.customer.EUR` is `asset.overdrawn.customer.EUR`."""
    type, *names, currency = total.heading.split(".")
    parts = ["liability" if type == "asset" else "asset", "overdrawn", *names]
    return ".".join([*parts[: books.depth], currency])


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
