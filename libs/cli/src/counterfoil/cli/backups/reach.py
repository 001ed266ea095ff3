"""Whether Kafka's events reach back to where the restored books end.

If they do not, the journals between are missing, and what follows them may still balance and pass
the audit. An account's versions have no gaps, so its next event shows it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from counterfoil.common.database import Pool
from counterfoil.common.messages.ledger import Change, Entry, Journal
from counterfoil.ledger.writing import reading


@dataclass
class Reach:
    ledger: Pool
    # By account, what is missing.
    gaps: dict[str, str] = field(default_factory=dict)
    # By account, the highest version in the books or in the events so far.
    _versions: dict[str, int] = field(default_factory=dict)

    async def check(self, events: Sequence[Any]) -> None:
        """Give it every batch before any is written again, which would raise the versions."""
        changes = [(event.id, each) for event in events for each in _changes(event)]
        rows = await self.ledger.fetch(
            "SELECT code, version FROM account JOIN position ON account = id WHERE code = ANY($1)",
            list({change.account for _, change in changes if change.account not in self._versions}),
        )
        self._versions.update((code, version) for code, version in rows)
        jumps = []
        for id, change in changes:
            known = self._versions.get(change.account, 0)
            if change.version > known + 1:
                jumps.append((id, change, known))
            self._versions[change.account] = max(known, change.version)
        # An earlier recovery that accepted the loss has written these under lower versions.
        accepted = await reading.used(self.ledger, [id for id, *_ in jumps]) if jumps else ()
        for id, change, known in jumps:
            if id not in accepted:
                self.gaps[change.account] = (
                    f"its changes between versions {known} and {change.version} are in neither "
                    "the books nor the events; Kafka has lost them, or --since is too late"
                )


def _changes(event: object) -> Sequence[Change | Entry]:
    if isinstance(event, Journal):
        return event.entries
    return [event] if isinstance(event, Change) else []
