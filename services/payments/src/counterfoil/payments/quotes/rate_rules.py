"""Which exchange rates may be set, given the others. No I/O."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from fractions import Fraction
from math import ceil

from counterfoil.common.errors import Problem
from counterfoil.common.money import canonical, format_amount
from counterfoil.payments.quotes import cycles
from counterfoil.payments.quotes.cycles import Cycle
from counterfoil.payments.quotes.model import Rate

# The newest rate from one currency to another, expired or not.
Rates = Mapping[tuple[str, str], Rate]


def gaining(rates: Iterable[Rate], now: datetime) -> dict[str, Cycle]:
    """By id, the rates that must not be quoted. An expired rate is no part of any round trip."""
    return cycles.gaining_cycles(rate for rate in rates if rate.valid_until > now)


def check_round_trips(rate: Rate, newest: Rates, now: datetime) -> None:
    after = {**newest, (rate.source_currency, rate.destination_currency): rate}
    if cycle := gaining(after.values(), now).get(rate.id):
        # While rates only fall, no round trip is better than before. Once all of those are set,
        # none is better than it will be at the end. So this order never passes through a gain.
        advice = "when the market moves, set the rates that fall first, and then those that rise"
        raise Problem("round_trip_gain", f"{_describe(cycle)}; {advice}")


def unquotable(cycle: Cycle) -> Problem:
    advice = "none of these rates is quoted until one of them is lowered or expires"
    return Problem("round_trip_gain", f"{_describe(cycle)}; {advice}")


def check_move(rate: Rate, newest: Rates, most_percent: str) -> None:
    """A first rate is compared with the inverse of its opposite, if there is one."""
    source, destination = rate.source_currency, rate.destination_currency
    if previous := newest.get((source, destination)):
        mid = Fraction(previous.rate), previous.rate
        offered = Fraction(previous.offered), previous.offered
    elif opposite := newest.get((destination, source)):
        inverse = f"the inverse of {opposite.rate} from {destination} to {source}"
        mid = offered = 1 / Fraction(opposite.rate), inverse
    else:
        return
    for what, new, (old, written) in (
        ("the rate", rate.rate, mid),
        ("the rate that customers get", rate.offered, offered),
    ):
        move = abs(Fraction(new) / old - 1)
        if move * 100 > Fraction(most_percent):
            raise Problem(
                "unconfirmed_rate",
                f"{what} from {source} to {destination} would be {new}, which is {_percent(move)} "
                f"away from {written}; a move of more than {most_percent}% needs `confirm: true`, "
                "or --confirm on the command line",
            )


def _describe(cycle: Cycle) -> str:
    legs = ", then ".join(f"to {rate.destination_currency} at {rate.offered}" for rate in cycle)
    gain = _percent(cycles.product(cycle) - 1)
    return f"converting {cycle[0].source_currency} {legs} would gain {gain}"


def _percent(share: Fraction) -> str:
    """It rounds up, so that a figure over a limit is never shown as the limit itself."""
    return canonical(format_amount(ceil(share * 10_000), 2)) + "%"
