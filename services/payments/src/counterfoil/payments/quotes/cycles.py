"""Finds round trips through currencies that end with more than they began with. No I/O.

The rates are the edges of a graph, and a round trip gains if the product of its offered rates is
over one. Fees are not counted, because a corridor can change without its rates.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from counterfoil.payments.quotes.model import Rate

Cycle = Sequence[Rate]


def gaining_cycles(rates: Iterable[Rate]) -> dict[str, Cycle]:
    """By a rate's id, a gaining cycle that it is on. The rates left out make no such cycle."""
    edges = {(rate.source_currency, rate.destination_currency): rate for rate in rates}
    found: dict[str, Cycle] = {}
    # Pairs come first, so that a faulty pair is not blamed on a longer cycle through sound rates.
    for (source, destination), rate in edges.items():
        if (back := edges.get((destination, source))) and product([rate, back]) > 1:
            found[rate.id] = [rate, back]
    rest = [edges[pair] for pair in sorted(edges)]
    while cycle := _one_cycle(rest := [rate for rate in rest if rate.id not in found]):
        for at, rate in enumerate(cycle):
            found[rate.id] = [*cycle[at:], *cycle[:at]]
    return found


def product(cycle: Cycle) -> Fraction:
    result = Fraction(1)
    for rate in cycle:
        result *= Fraction(rate.offered)
    return result


def _one_cycle(rates: Sequence[Rate]) -> Cycle:
    """Bellman-Ford in exact fractions, starting with one unit of every currency.

    Either the most that can be had of each currency stops growing, or the rates by which each was
    last reached close into a cycle. Any such cycle gains.
    """
    edges = [(rate, Fraction(rate.offered)) for rate in rates]
    most: dict[str, Fraction] = {}
    reached_by: dict[str, Rate] = {}
    grew = True
    while grew:
        grew = False
        for rate, offered in edges:
            bought = most.get(rate.source_currency, 1) * offered
            if bought > most.get(rate.destination_currency, 1):
                most[rate.destination_currency] = bought
                reached_by[rate.destination_currency] = rate
                grew = True
        if cycle := _closed_path(reached_by):
            return cycle
    return []


def _closed_path(reached_by: dict[str, Rate]) -> Cycle:
    seen: set[str] = set()
    for start in reached_by:
        path, currency = [], start
        while currency in reached_by and currency not in seen:
            seen.add(currency)
            path.append(currency)
            currency = reached_by[currency].source_currency
        if currency in path:
            return [reached_by[each] for each in reversed(path[path.index(currency) :])]
    return []
