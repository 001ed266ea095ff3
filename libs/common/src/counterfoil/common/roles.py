"""The scopes that routes ask for, and the roles that stand for sets of them."""

from collections.abc import Iterable

_READS = (
    "ledger:read",
    "payments:read",
    "customers:read",
    "readmodel:read",
    "outbox-relay:read",
    "audit:read",
)
_DAILY = ("payments:write", "customers:write", "ledger:propose", "ledger:freeze", "operate")
SCOPES = (
    *_READS,
    *_DAILY,
    "ledger:approve",
    "ledger:write",
    "readmodel:write",
    "metrics:read",
    "admin",
)
# `ledger:write` posts a journal with no second person, so only an admin has it.
ROLES = {
    "viewer": frozenset(_READS),
    "operator": frozenset((*_READS, *_DAILY)),
    "approver": frozenset((*_READS, "ledger:approve")),
    "admin": frozenset(SCOPES),
}


def scopes_of(roles: Iterable[str]) -> frozenset[str]:
    """A role that is named as a scope gives that one scope, which suits a program."""
    return frozenset(s for role in roles for s in ROLES.get(role, [role]) if s in SCOPES)


def allows(scopes: frozenset[str], needed: str) -> bool:
    """`needed` may offer a choice, as in "a:read or b:write"."""
    return not scopes.isdisjoint(needed.split(" or "))
