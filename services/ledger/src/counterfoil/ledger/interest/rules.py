"""Simple interest on each day's closing balance, posted in whole minor units at a cycle's end.

It is counted in parts of a minor unit, so small that a day's interest at any rate, day count and
reserve ratio is a whole number of them. So it is exact, and SQL can add it up.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, timedelta
from fractions import Fraction

from counterfoil.common.chart import currency_of, type_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.common.vocabulary import Cycle, ProductKind
from counterfoil.ledger.interest.model import Product

# The lowest multiple of 365 and 360, twelve decimals of a rate, and six of a ratio.
PARTS = 26_280 * 10**12 * 10**6
# No producer's topic can have this name, so only the ledger can make or reverse such a journal.
OWNER = "ledger:interest"

_ONE_DAY = timedelta(days=1)
_YEAR = {"actual/365": 365, "actual/360": 360}


def rate_on(product: Product, day: date) -> str:
    started = [rate.annual_rate for rate in product.rates if rate.starts <= day]
    return started[-1] if started else "0"


def daily_parts(product: Product, day: date) -> int:
    """What one minor unit earns on that day."""
    return int(Fraction(rate_on(product, day)) * PARTS / _YEAR[product.day_count])


def ends_cycle(cycle: Cycle, day: date) -> bool:
    after = day + _ONE_DAY
    return cycle == "daily" or (after.day == 1 and (cycle == "monthly" or after.month == 1))


def days(since: date, through: date) -> Iterator[date]:
    return (since + n * _ONE_DAY for n in range((through - since).days + 1))


class Terms:
    """A product's terms for each day, worked out once for all its accounts."""

    def __init__(self, product: Product) -> None:
        self._product = product
        self._by_day: dict[date, tuple[int, bool]] = {}

    def on(self, day: date) -> tuple[int, bool]:
        """What one minor unit earns, and whether a cycle ends."""
        if day not in self._by_day:
            product = self._product
            self._by_day[day] = daily_parts(product, day), ends_cycle(product.cycle, day)
        return self._by_day[day]


def replay(
    movements: Mapping[date, int],
    since: date,
    through: date,
    terms: Terms,
    earns_nothing: Callable[[date], Fraction | int] = lambda _: 0,
) -> tuple[int, int, int]:
    """What would be posted and accrued by the end of `through`, and what that day earned.

    `movements` leaves out interest, which this works out, and compounds, for itself.
    """
    balance = sum(net for day, net in movements.items() if day < since)
    posted = accrued = earned = 0
    for day in days(since, through):
        parts, ends = terms.on(day)
        balance += movements.get(day, 0)
        earned = int(max(balance + posted - earns_nothing(day), 0) * parts)
        accrued += earned
        if ends:
            whole, accrued = divmod(accrued, PARTS)
            posted += whole
    return posted, accrued, earned


def check_account(code: str, product: str, kind: ProductKind | None) -> Problem | None:
    if kind is None:
        return Problem("unknown_product", f"there is no product {product}")
    wanted = "liability" if kind == "deposit" else "asset"
    if type_of(code) != wanted:
        return Problem(
            "wrong_product", f"{product} is a {kind} product, for an account of type {wanted}"
        )
    if kind == "reserve" and code.startswith("asset.loan."):
        return Problem("wrong_product", f"{product} is a reserve product, and {code} is a loan")
    return None


def journal_id(account: str, due: int) -> str:
    return derive_id("interest", account, due)


def counterpart(account: str, kind: ProductKind) -> str:
    """The account that interest is paid from or earned into."""
    return f"{'expense' if kind == 'deposit' else 'revenue'}.interest.{kind}.{currency_of(account)}"
