from collections.abc import Mapping

from counterfoil.common.money import format_amount
from counterfoil.readmodel.book.model import CurrencyTotals

_COVER_PLACES = 4


def currency_totals(by_heading: Mapping[str, int], decimals: int) -> CurrencyTotals:
    def total(heading: str) -> str:
        return format_amount(by_heading.get(heading, 0), decimals)

    held, owed = by_heading.get("float", 0), by_heading.get("liability", 0)
    # Rounded down, so that a cover which is one cent short never reads as whole.
    cover = format_amount(held * 10**_COVER_PLACES // owed, _COVER_PLACES) if owed > 0 else None
    return CurrencyTotals(
        assets=total("asset"),
        liabilities=total("liability"),
        held=total("held"),
        equity=total("equity"),
        revenue=total("revenue"),
        expenses=total("expense"),
        float=total("float"),
        float_surplus=format_amount(held - owed, decimals),
        float_cover=cover,
        covered=held >= owed,
    )
