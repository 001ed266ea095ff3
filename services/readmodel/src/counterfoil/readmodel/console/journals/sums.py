"""What a journal, posted or proposed, adds up to."""

from dataclasses import dataclass

from counterfoil.client.answers.close import Proposal
from counterfoil.common.chart import currency_of
from counterfoil.common.messages.ledger import Journal
from counterfoil.readmodel.console.templates import added


@dataclass
class Total:
    currency: str
    debits: str
    credits: str


def totals(journal: Journal | Proposal) -> list[Total]:
    """For each currency, in the order that they first appear."""
    amounts: dict[str, dict[str, list[str]]] = {}
    for entry in journal.entries:
        sides = amounts.setdefault(currency_of(entry.account), {"debit": [], "credit": []})
        sides[entry.direction].append(entry.amount)
    return [Total(currency, *map(added, sides.values())) for currency, sides in amounts.items()]
