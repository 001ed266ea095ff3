from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from counterfoil.common.chart import Direction
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.suspense import CaseKeys

# These three are the parts of the busiest events that a fold reads. The rest is not decoded.


class Entry(Struct, gc=False):
    account: str
    direction: Direction
    amount: str
    balance: str
    held: str
    available: str
    version: int


class Journal(Struct, gc=False):
    recorded_at: datetime
    entries: list[Entry]
    kind: str
    operation_id: str | None
    metadata: CaseKeys


class Payment(Struct, gc=False):
    id: Id
    version: int
    status: PaymentStatus
    created_at: datetime


@dataclass(slots=True)
class Balance:
    """An account at the highest version seen. Opening it is version 0."""

    decimals: int
    posted: int = 0
    held: int = 0
    version: int = -1
    gaps: list[list[int]] = field(default_factory=list)
    # Where its row is, if it has one.
    place: str | None = None

    def see(self, version: int, posted: int, held: int) -> bool:
        """Take in one change, and say whether it had not been seen before."""
        if version > self.version:
            if version > self.version + 1:
                self.gaps.append([self.version + 1, version - 1])
            self.version, self.posted, self.held = version, posted, held
            return True
        for index, (first, last) in enumerate(self.gaps):
            if first <= version <= last:
                around = ([first, version - 1], [version + 1, last])
                self.gaps[index : index + 1] = [gap for gap in around if gap[0] <= gap[1]]
                return True
        return False


@dataclass(slots=True)
class SuspenseEntry:
    """`change` is positive for a credit, and `balance` is the account's after it."""

    version: int
    second: int
    case: str | None
    change: int
    balance: int


@dataclass(slots=True)
class PaymentSeen:
    version: int
    status: str
    place: str | None = None
