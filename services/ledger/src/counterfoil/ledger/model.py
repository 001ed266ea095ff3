"""Who is asking to change the books."""

from collections.abc import Sequence
from dataclasses import dataclass

from counterfoil.common.errors import Problem
from counterfoil.common.ids import refuse_derived
from counterfoil.common.messages import topics

# Only this producer hears from the rails, so only it can know that money has moved outside.
FORCING_OWNER = "payments"


@dataclass(frozen=True, slots=True)
class Origin:
    actor: str
    traceparent: str
    # The producer whose topic the command came on, or None for HTTP.
    owner: str | None = None

    def admit(self, id: str) -> str:
        """Only Counterfoil's own services may supply a derived id."""
        return id if self.owner in topics.COMMANDERS else refuse_derived(id)

    def admit_force(self, accounts: Sequence[str] | None) -> Sequence[str]:
        if accounts and self.owner != FORCING_OWNER:
            raise Problem("forbidden", f"only {FORCING_OWNER} may force a journal past a floor")
        return accounts or ()
