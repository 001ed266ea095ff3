"""What a journal adds up to."""

from dataclasses import dataclass

from counterfoil.common.chart import currency_of
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.money import format_amount, parse_written


@dataclass
class Total:
    currency: str
    debits: str
    credits: str


def totals(journal: Journal) -> list[Total]:
    """For each currency, in the order that they first appear."""
    sums: dict[tuple[str, int], dict[str, int]] = {}
    for entry in journal.entries:
        units, decimals = parse_written(entry.amount)
        sides = sums.setdefault((currency_of(entry.account), decimals), {"debit": 0, "credit": 0})
        sides[entry.direction] += units
    return [
        Total(currency, *(format_amount(units, decimals) for units in sides.values()))
        for (currency, decimals), sides in sums.items()
    ]
