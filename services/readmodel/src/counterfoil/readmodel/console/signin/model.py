from dataclasses import dataclass, field

from counterfoil.common.auth import allows


@dataclass(frozen=True)
class Person:
    """`token` goes to the services. A form must send `csrf`, which another site cannot read."""

    subject: str
    name: str
    scopes: frozenset[str]
    token: str = field(repr=False)
    csrf: str = field(repr=False)

    def may(self, scope: str) -> bool:
        """For hiding what would be refused. The owning service is the one that decides."""
        return allows(self.scopes, scope)
