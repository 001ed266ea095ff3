"""How much waits for a person in each work queue."""

from dataclasses import dataclass
from typing import Any

from counterfoil.client import errors
from counterfoil.common.auth import OPERATE
from counterfoil.readmodel.console.owners import SERVICES
from counterfoil.readmodel.console.templates import counted
from counterfoil.readmodel.console.visit import Visit, together

_MOST_COUNTED = 20


@dataclass(frozen=True)
class Waiting:
    """As text it is "3 open breaks", or "20+ open breaks" where counting stopped."""

    count: int
    more: bool
    noun: str

    def __str__(self) -> str:
        return f"{self.count}+ {self.noun}s" if self.more else counted(self.count, self.noun)


async def waiting(visit: Visit) -> dict[str, Waiting | errors.CounterfoilError]:
    """By its page's address, each queue that this person may see, or why it could not be read."""
    bank, may, size = visit.bank, visit.person.may, _MOST_COUNTED
    lists: dict[str, Any] = {}
    if may("payments:read"):
        lists["parked"] = bank.payments.search(status="needs_attention", page_size=size)
        lists["breaks"] = bank.breaks.search(status="open", page_size=size)
        lists["suggestions"] = bank.reconciliations.matches(status="suggested", page_size=size)
    if may("ledger:read"):
        lists["proposals"] = bank.proposals.search(status="pending", page_size=size)
    if may(OPERATE):
        lists |= {each: bank.admin.dead_letters(each, page_size=size) for each in SERVICES}
    pages = await together(**{name: listing.page() for name, listing in lists.items()})
    queues = (
        ("/parked", "parked payment", ["parked"]),
        ("/dead-letters", "dead letter", SERVICES),
        ("/reconciliation/breaks", "open break", ["breaks"]),
        ("/reconciliation/matches", "match suggestion", ["suggestions"]),
        ("/approvals", "proposed journal", ["proposals"]),
    )
    return {
        address: _tally(noun, [pages[name] for name in names])
        for address, noun, names in queues
        if names[0] in pages
    }


def _tally(noun: str, pages: list[Any]) -> Waiting | errors.CounterfoilError:
    faults = [page for page in pages if isinstance(page, errors.CounterfoilError)]
    read = [page for page in pages if page not in faults]
    count = sum(len(page.items) for page in read)
    if faults and not count:
        return faults[0]
    return Waiting(count, bool(faults) or any(page.next for page in read), noun)
