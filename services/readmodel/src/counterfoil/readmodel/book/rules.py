from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import ceil, floor

from counterfoil.common.cover import float_cover
from counterfoil.common.money import format_amount, parse_written
from counterfoil.readmodel.book.model import Book, CurrencyTotals, Headroom


def currency_totals(by_heading: Mapping[str, int], decimals: int, ratio: str) -> CurrencyTotals:
    def total(heading: str) -> str:
        return format_amount(by_heading.get(heading, 0), decimals)

    deposits = by_heading.get("deposit", 0)
    held, owed = by_heading.get("float", 0), deposits + by_heading.get("liability", 0)
    # Rounded up, so that no fraction of a cent is lent that should have been kept.
    required = ceil(deposits * Fraction(ratio))
    return CurrencyTotals(
        assets=total("asset"),
        liabilities=format_amount(owed, decimals),
        held=total("held"),
        equity=total("equity"),
        revenue=total("revenue"),
        expenses=total("expense"),
        float=total("float"),
        float_surplus=format_amount(held - owed, decimals),
        float_cover=float_cover(held, owed),
        covered=held >= owed,
        deposits=total("deposit"),
        loans=total("loan"),
        reserve=total("reserve"),
        fx_position=total("fx"),
        required_reserve=format_amount(required, decimals),
        headroom=format_amount(deposits - required - by_heading.get("loan", 0), decimals),
    )


def headroom(book: Book, peers: Iterable[Book], currency: str, ratio: str) -> Headroom:
    """A currency with no account yet has none, and its decimals are not known here.

    A region lends only against its own deposits, so no two can lend the same room, and none waits
    for another. What another was short of when last heard from is kept back too.
    """
    totals = book.currencies.get(currency) or currency_totals({}, 0, ratio)
    room, decimals = parse_written(totals.headroom)
    for theirs in filter(None, (peer.currencies.get(currency) for peer in peers)):
        room += min(floor(Fraction(theirs.headroom) * 10**decimals), 0)
    return Headroom(
        currency=currency,
        deposits=totals.deposits,
        loans=totals.loans,
        reserve=totals.reserve,
        reserve_ratio=ratio,
        required_reserve=totals.required_reserve,
        headroom=format_amount(room, decimals),
        settled=book.settled,
        as_of=book.as_of,
        lag_ms=book.lag_ms,
    )
