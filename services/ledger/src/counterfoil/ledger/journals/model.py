"""The write path's own terms. A draft has passed every check that needs no database."""

from dataclasses import dataclass
from datetime import date

from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import Journal, Refusal
from counterfoil.ledger.model import Origin

# Account code, whether it is a debit, and minor units. A plain tuple: there are millions.
Line = tuple[str, bool, int]


@dataclass(slots=True)
class Posting:
    id: str
    fingerprint: bytes
    origin: Origin
    lines: list[Line]
    kind: str
    operation_id: str | None
    effective_date: date | None
    metadata: dict[str, str]


@dataclass(slots=True)
class Reversal:
    id: str
    fingerprint: bytes
    origin: Origin
    journal: str
    effective_date: date | None
    metadata: dict[str, str]


@dataclass(slots=True)
class Doomed:
    """A request that is refused unless its id has an outcome. With no fingerprint, a void."""

    id: str
    fingerprint: bytes | None
    origin: Origin
    problem: Problem
    operation_id: str | None = None


Draft = Posting | Reversal | Doomed


@dataclass(frozen=True, slots=True)
class AccountFacts:
    """What never changes about an account."""

    code: str
    id: int
    debit_normal: bool
    currency: str
    decimals: int


@dataclass(slots=True)
class Position:
    account: AccountFacts
    balance: int
    held: int
    floor: int | None
    version: int


@dataclass(slots=True)
class Outcome:
    """What became of an id. `fresh` is false when an earlier request decided it."""

    result: Journal | Refusal
    fingerprint: bytes | None
    fresh: bool


# Journal number, line, account, version, debit, amount, balance and currency.
EntryRow = tuple[int, int, int, int, bool, int, int, str]
