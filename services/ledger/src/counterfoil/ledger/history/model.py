from dataclasses import dataclass
from datetime import date, datetime

from counterfoil.common.chart import Direction
from counterfoil.common.ids import Id
from counterfoil.common.money import Amount, SignedAmount

# The effective date, version and running balance of an entry in a statement.
Place = tuple[date, int, str]


@dataclass(slots=True)
class Past:
    """An account's history up to a version. Nothing that is written later can change it."""

    id: int
    code: str
    currency: str
    decimals: int
    debit_normal: bool
    version: int
    # How many blocks of it the snapshots cover.
    blocks: int


@dataclass(slots=True)
class AccountEntry:
    """In a statement `balance` runs by effective date; in a list of entries, by version."""

    journal: Id
    kind: str
    direction: Direction
    amount: Amount
    balance: SignedAmount
    version: int
    effective_date: date
    recorded_at: datetime
    metadata: dict[str, str]


@dataclass(slots=True)
class Period:
    """A statement's frame. Its balances are in minor units."""

    past: Past
    first_day: date
    last_day: date
    opening: int
    closing: int
