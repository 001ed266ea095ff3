from dataclasses import dataclass, field

from counterfoil.common.roles import ROLES, allows


@dataclass(frozen=True)
class Person:
    """`token` goes to the services. A form must send `csrf`, which another site cannot read."""

    subject: str
    name: str
    scopes: frozenset[str]
    token: str = field(repr=False)
    csrf: str = field(repr=False)

    @property
    def roles(self) -> list[str]:
        """Those that the scopes amount to, without any that another of them includes."""
        held = {role: scopes for role, scopes in ROLES.items() if scopes <= self.scopes}
        return [role for role in held if not any(held[role] < other for other in held.values())]

    def may(self, scope: str) -> bool:
        """For hiding what would be refused. The owning service is the one that decides."""
        return allows(self.scopes, scope)


@dataclass(frozen=True)
class Tokens:
    """A sign-in by link has only `access`. Times are in seconds since the epoch."""

    access: str = field(repr=False)
    refresh: str | None = field(default=None, repr=False)
    identity: str | None = field(default=None, repr=False)
    renew_at: float = 0


class SignInFailed(Exception):
    """Its text is a sentence for the person at the browser."""


class NoRole(SignInFailed):
    """The provider knows the person, but has given them nothing here."""
