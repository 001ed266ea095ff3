"""Who is asking to change the books."""

from dataclasses import dataclass

from counterfoil.common.ids import refuse_derived
from counterfoil.common.messages import topics


@dataclass(frozen=True, slots=True)
class Origin:
    actor: str
    traceparent: str
    # The producer whose topic the command came on, or None for HTTP.
    owner: str | None = None

    def admit(self, id: str) -> str:
        """Only Counterfoil's own services may supply a derived id."""
        return id if self.owner in topics.COMMANDERS else refuse_derived(id)
