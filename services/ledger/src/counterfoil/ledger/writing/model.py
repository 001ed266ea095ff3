"""The write path's own terms. A draft has passed every check that needs no database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from counterfoil.common.chart import normal_side
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import (
    AccountChange,
    AccountStatus,
    ControlAction,
    FreezeScope,
    HoldChange,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.common.money import parse_written
from counterfoil.ledger.model import Origin

# Account code, whether it is a debit, and minor units. A plain tuple: there are millions.
Line = tuple[str, bool, int]
# Account code, and the version that the caller expects it to be at.
Expectation = tuple[str, int]

Result = Journal | PostedBatch | HoldChange | AccountChange | Refusal


def lines_of(journal: Journal) -> list[Line]:
    entries = journal.entries
    return [(e.account, e.direction == "debit", parse_written(e.amount)[0]) for e in entries]


def movement(account: str, other: str, change: int) -> list[Line]:
    """The two entries that change this account's balance by so much, against the other."""
    debited = (normal_side(account) == "debit") == (change > 0)
    debit, credit = (account, other) if debited else (other, account)
    return [(debit, True, abs(change)), (credit, False, abs(change))]


@dataclass(slots=True)
class Draft:
    id: str
    fingerprint: bytes | None
    origin: Origin
    operation_id: str | None


@dataclass(slots=True)
class Posting(Draft):
    lines: list[Line]
    expects: Sequence[Expectation]
    kind: str
    effective_date: date | None
    metadata: dict[str, str]
    # The accounts whose floors do not bind it. This is no part of the fingerprint.
    force: Sequence[str] = ()


@dataclass(slots=True)
class Doomed(Draft):
    """A request that is refused unless its id has an outcome. With no fingerprint, a void."""

    problem: Problem


@dataclass(slots=True)
class Reversal(Draft):
    journal: str
    effective_date: date | None
    metadata: dict[str, str]


@dataclass(slots=True)
class Atomic(Draft):
    members: list[Posting | Doomed]


@dataclass(slots=True)
class Reservation(Draft):
    account: str
    amount: int
    expects: Sequence[Expectation]
    expires_at: datetime | None
    kind: str
    metadata: dict[str, str]


@dataclass(slots=True)
class Capture(Draft):
    hold: str
    # The other side. An amount of zero stands for the whole hold.
    lines: list[Line]
    expects: Sequence[Expectation]
    # What the caller says that the lines take, if it said.
    amount: str | None
    kind: str | None
    effective_date: date | None
    metadata: dict[str, str]
    force: Sequence[str] = ()


@dataclass(slots=True)
class Release(Draft):
    hold: str


@dataclass(slots=True)
class Control(Draft):
    account: str
    expects: Sequence[Expectation]
    # The status that is asked for, or "floor" for a new floor.
    change: AccountStatus | Literal["floor"]
    floor: int | None
    reason: str | None
    # None when it is redone from an event that has no action. It then replaces all freezes.
    action: ControlAction | None = None
    # The freeze that an unfreeze names, and the account that a closing pays the balance to.
    lifts: str | None = None
    pay_to: str | None = None

    @property
    def scope(self) -> FreezeScope:
        return "all" if self.change == "frozen" else "debits"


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
    status: AccountStatus
    # The part of the balance that comes from credits dated after the business day.
    deferred: int = 0

    @property
    def available(self) -> int:
        return self.balance - self.held - self.deferred

    def enter(self, debit: bool, amount: int) -> None:
        self.balance += amount if debit == self.account.debit_normal else -amount
        self.version += 1


@dataclass(slots=True)
class Outcome:
    """What became of an id. `fresh` is true only for the request that recorded it."""

    result: Result
    fingerprint: bytes | None
    fresh: bool
    # The journals of an atomic batch.
    members: Sequence[Journal] = ()


# Journal number, line, account, version, date, debit, amount, balance, held, deferred and currency.
EntryRow = tuple[int, int, int, int, date, bool, int, int, int, int, str]


@dataclass(slots=True)
class ChangeRow:
    number: int
    fingerprint: bytes | None
    change: HoldChange | AccountChange
    after: Position


@dataclass
class Writes:
    """Rows that can be inserted a table at a time: the changes first, and then the rest."""

    changes: list[ChangeRow] = field(default_factory=list)
    journals: list[tuple[int, bytes | None, Journal]] = field(default_factory=list)
    entries: list[EntryRow] = field(default_factory=list)
    batches: list[tuple[int, bytes | None, PostedBatch]] = field(default_factory=list)
    refusals: list[tuple[int, bytes | None, Refusal]] = field(default_factory=list)
    events: list[Envelope] = field(default_factory=list)
