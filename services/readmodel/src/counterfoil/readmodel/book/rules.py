from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import ceil, floor

from counterfoil.common.cover import float_cover
from counterfoil.common.money import format_amount, parse_written
from counterfoil.readmodel.book.model import Book, CurrencyTotals, Headroom


def consolidated(by_heading: Mapping[str, int], regions: Iterable[str]) -> dict[str, int]:
    """What the bank's regions owe each other is neither an asset nor a liability of the whole."""
    internal = {f"overdrawn.clearing.{region}" for region in regions}
    return {heading: amount for heading, amount in by_heading.items() if heading not in internal}


def currency_totals(by_heading: Mapping[str, int], decimals: int, ratio: str) -> CurrencyTotals:
    """Each plain heading is a net sum, so what is overdrawn is added back to make it gross.

    What is dated in the future cannot be lent, and covers nothing that is owed today.
    """

    def net(heading: str) -> int:
        return by_heading.get(heading, 0)

    def gross(heading: str) -> int:
        return net(heading) + net(f"overdrawn.{heading}")

    def shown(units: int) -> str:
        return format_amount(units, decimals)

    overdrawn = sum(units for name, units in by_heading.items() if name.startswith("overdrawn."))
    overdrawn_assets = sum(net(f"overdrawn.{part}") for part in ("float", "loan", "reserve"))
    deposits = gross("deposit") - net("future.deposit")
    overdrafts = net("overdrawn.deposit") + net("future.overdraft")
    # A future deposit is among the liabilities already, so the float that comes with it counts too.
    held = gross("float") - max(net("future.float") - net("future.liability"), 0)
    owed = net("deposit") + net("liability") + overdrawn
    # Rounded up, so that no fraction of a cent is lent that should have been kept.
    required = ceil(deposits * Fraction(ratio))
    return CurrencyTotals(
        assets=shown(net("asset") + overdrawn),
        liabilities=shown(owed),
        held=shown(net("held")),
        equity=shown(net("equity")),
        revenue=shown(net("revenue")),
        expenses=shown(net("expense")),
        float=shown(max(held, 0)),
        float_surplus=shown(held - owed),
        float_cover=float_cover(max(held, 0), owed),
        covered=held >= owed,
        deposits=shown(deposits),
        loans=shown(gross("loan")),
        reserve=shown(net("reserve") - net("future.reserve")),
        fx_position=shown(net("fx")),
        required_reserve=shown(required),
        headroom=shown(deposits - required - gross("loan") - overdrafts),
        overdrafts=shown(overdrafts),
        receivables=shown(overdrawn - overdrawn_assets - net("overdrawn.deposit")),
        float_overdrawn=shown(net("overdrawn.float")),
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
        overdrafts=totals.overdrafts,
        reserve=totals.reserve,
        reserve_ratio=ratio,
        required_reserve=totals.required_reserve,
        headroom=format_amount(room, decimals),
        settled=book.settled,
        as_of=book.as_of,
        lag_ms=book.lag_ms,
    )
