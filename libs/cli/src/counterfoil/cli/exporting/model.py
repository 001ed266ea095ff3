"""The books as an export reads them. Amounts are minor units."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

ACCOUNT_COLUMNS = ["account", "decimals", "floor", "history_floor", "status", "metadata", "posted"]
ENTRY_COLUMNS = [
    *("journal", "date", "account", "direction", "amount", "kind", "operation_id", "metadata"),
    *("reverses", "recorded_at", "actor", "forced"),
]


class Account(NamedTuple):
    code: str
    decimals: int
    balance: int
    floor: int | None
    status: str
    metadata: str | None
    # The least balance that an entry which lowered it has left, if there was one, less all its
    # credits that are dated in the future.
    lowest: int | None


class Entry(NamedTuple):
    """With its journal's fields, which are the same from its first line to its last."""

    journal: str
    day: date
    recorded_at: datetime
    kind: str
    operation_id: str | None
    reverses: str | None
    actor: str
    metadata: str | None
    code: str
    decimals: int
    debit: bool
    amount: int
    forced: bool


class Turnover(NamedTuple):
    currency: str
    decimals: int
    entries: int
    amount: int


@dataclass
class Exported:
    accounts: int
    journals: int
    notes: list[str] = field(default_factory=list)
