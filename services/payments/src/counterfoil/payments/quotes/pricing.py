"""Fees, conversion and rounding, in exact fractions of a minor unit."""

from collections.abc import Mapping
from fractions import Fraction
from math import floor

from counterfoil.common.errors import Problem
from counterfoil.common.fees import exact_fees, posted_fees, remainders
from counterfoil.common.messages.payments import Price
from counterfoil.common.money import LIMIT, canonical, format_amount, parse_written
from counterfoil.payments.quotes.model import Corridor


def less_spread(rate: str, spread_percent: str) -> str:
    (units, places), (spread, more) = parse_written(rate), parse_written(spread_percent)
    if not spread:
        return rate
    return canonical(format_amount(units * (100 * 10**more - spread), places + more + 2))


def price(units: int, corridor: Corridor, rate: str | None, known: Mapping[str, int]) -> Price:
    """The price of a quote, whose fees come out of `units`. Each part rounds down.

    The customer chooses the amount, so a conversion that ever rounded up could be repeated for
    a gain.
    """
    source, destination = corridor.source_currency, corridor.destination_currency
    places = known[source]
    fees = exact_fees(corridor.fees, units, places)
    onward = units - sum(fees, Fraction())
    net = floor(onward)
    converted = net * Fraction(rate or 1) * Fraction(10) ** (known[destination] - places)
    delivered = floor(converted)
    if delivered <= 0:
        paid = format_amount(units, places)
        detail = f"{paid} {source} leaves nothing to deliver after fees and rounding"
        raise Problem("amount_too_small", detail)
    if delivered >= LIMIT:
        raise Problem("invalid_amount", f"it comes to 10^78 minor units of {destination} or more")
    return Price(
        fees=posted_fees(corridor.fees, fees, places),
        rounding=format_amount(units - net - sum(map(floor, fees)), places),
        net=format_amount(net, places),
        rate=rate,
        delivered=format_amount(delivered, known[destination]),
        currency=destination,
        remainders=remainders(fees, net=onward % 1, conversion=converted - delivered),
        total=format_amount(units, places),
    )
