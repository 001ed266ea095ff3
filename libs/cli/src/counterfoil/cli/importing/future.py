"""Finds the journals whose credits the ledger will defer, because they are dated in the future.

An export's reversals are otherwise imported as plain journals. One that takes back future credits
has to be a reversal again, or those credits would stay deferred after their money had gone.
"""

from dataclasses import dataclass, field

from counterfoil.cli.importing.identity import id_of
from counterfoil.cli.importing.model import Journal
from counterfoil.cli.importing.plan import Plan


@dataclass(frozen=True, slots=True)
class Link:
    """A journal that is future-dated, or reverses one that is, under its id in the ledger."""

    id: str
    # Whether its own credits are in the future, and whether it takes back some that are.
    adds: bool
    takes_back: bool = False
    reverses: str | None = None


@dataclass
class FutureJournals:
    today: str
    # By key, the reversals that must be posted as such.
    reversals: dict[bytes, Link] = field(default_factory=dict)

    def link(self, plan: Plan) -> None:
        """Call it once the ids of earlier attempts are known."""
        if not plan.reverses:
            return
        by_label: dict[str, Link] = {}
        for _, chunk in plan.chunks():
            for _, key, day, _, fields in chunk:
                stated = (fields or {}).get("id")
                original = by_label.get(plan.reverses.get(key, ""))
                adds = (day or "") > self.today or bool(original and original.takes_back)
                if not (adds or original):
                    continue
                id = plan.retries.get(key) or stated or id_of(key)
                link = Link(id, adds)
                if original:
                    link = self.reversals[key] = Link(id, adds, original.adds, original.id)
                by_label[stated or plan.derived_ids.get(key, id)] = link

    def effect(self, journal: Journal) -> tuple[bool, bool]:
        """Whether it adds future credits, and whether it takes some back."""
        if link := self.reversals.get(journal[1]):
            return link.adds, link.takes_back
        return (journal[2] or "") > self.today, False
