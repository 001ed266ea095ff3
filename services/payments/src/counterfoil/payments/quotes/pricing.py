"""Fees, conversion and rounding, in exact fractions of a minor unit."""

from collections.abc import Mapping
from fractions import Fraction
from math import floor

from counterfoil.common.errors import Problem
from counterfoil.common.messages.payments import Fee, Price
from counterfoil.common.money import LIMIT, canonical, format_amount, parse_written
from counterfoil.payments.quotes.model import Corridor


def less_spread(rate: str, spread_percent: str) -> str:
    (units, places), (spread, more) = parse_written(rate), parse_written(spread_percent)
    if not spread:
        return rate
    return canonical(format_amount(units * (100 * 10**more - spread), places + more + 2))


def price(units: int, corridor: Corridor, rate: str | None, known: Mapping[str, int]) -> Price:
    """Each part of the split rounds down, and a conversion rounds half to even."""
    source, destination = corridor.source_currency, corridor.destination_currency
    places = known[source]
    fees = [
        Fraction(fee.fixed) * 10**places + Fraction(fee.percent) * units / 100
        for fee in corridor.fees
    ]
    onward = units - sum(fees, Fraction())
    net = floor(onward)
    converted = net * Fraction(rate or 1) * Fraction(10) ** (known[destination] - places)
    delivered = round(converted)
    if delivered <= 0:
        paid = format_amount(units, places)
        raise Problem("amount_too_small", f"{paid} {source} leaves nothing to deliver after fees")
    if delivered >= LIMIT:
        raise Problem("invalid_amount", f"it comes to 10^78 minor units of {destination} or more")
    dropped = {f"fee.{at}": fee % 1 for at, fee in enumerate(fees, 1)}
    dropped |= {"net": onward % 1, "conversion": converted - delivered}
    return Price(
        fees=[
            Fee(rule.account, format_amount(floor(fee), places))
            for rule, fee in zip(corridor.fees, fees, strict=True)
        ],
        rounding=format_amount(units - net - sum(map(floor, fees)), places),
        net=format_amount(net, places),
        rate=rate,
        delivered=format_amount(delivered, known[destination]),
        currency=destination,
        remainders={part: str(rest) for part, rest in dropped.items() if rest},
    )
