"""What an import is given, what it works on, and what it reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, TypeAlias

PROBLEMS_KEPT = 1000

# The stage, how far it has come, and its end if that is known.
Progress: TypeAlias = Callable[[str, int, int | None], None]
# An account's number in the chart, and minor units: positive for a debit, negative for a credit.
Line: TypeAlias = tuple[int, int]
# A journal's row, key, date, lines, and other request fields. A tuple, as there are millions.
Journal: TypeAlias = tuple[int, bytes, str | None, tuple[Line, ...], dict[str, Any] | None]


@dataclass(frozen=True)
class Options:
    check: bool = False
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    encoding: str = "utf-8-sig"
    opening_date: date | None = None
    equity: str = "equity.opening"
    source: str = ""
    allow_changes: bool = False
    batch_size: int = 2500


@dataclass(slots=True)
class Position:
    """An account as the ledger holds it. Amounts are minor units on its normal side."""

    posted: int
    # What is on hold, with any credits that are dated in the future.
    held: int
    floor: int | None
    status: str
    version: int
    metadata: dict[str, str] | None
    owner: str | None


@dataclass(slots=True)
class Wanted:
    """An account as a file describes it. `history_floor` binds until the history is in."""

    floor: int | None
    history_floor: int | None
    states_floor: bool
    status: str
    metadata: dict[str, str] | None


@dataclass(slots=True)
class Account:
    """The sums are debits less credits, in minor units."""

    number: int
    code: str
    currency: str
    decimals: int
    # 1 if a debit raises the balance, else -1.
    sign: int
    wanted: Wanted | None = None
    listed_at: tuple[str, int] | None = None
    before: Position | None = None
    in_files: int = 0
    posted_earlier: int = 0
    # The part of that which a killed run's last batch posted after `before` was read.
    posted_late: int = 0
    posted_now: int = 0
    # What the journals still to be posted leave dated in the future, on the normal side.
    deferred: int = 0


@dataclass(frozen=True)
class RowProblem:
    file: str
    row: int | None
    cause: str

    def __str__(self) -> str:
        return f"{self.file}{'' if self.row is None else f', row {self.row}'}: {self.cause}"


@dataclass(frozen=True)
class Tie:
    """What the files add to a balance, and what their journals in the ledger add to it."""

    account: str
    files: str
    ledger: str


@dataclass(frozen=True)
class Total:
    """One currency's accounts, with the sum of their net debits, which equals their net credits."""

    currency: str
    accounts: int
    files: str
    ledger: str


@dataclass
class Report:
    accounts: int = 0
    new_accounts: int = 0
    journals: int = 0
    already_posted: int = 0
    posted: int = 0
    written: bool = False
    problem_count: int = 0
    problems: list[RowProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    differences: list[Tie] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problem_count and not self.differences

    def complain(self, file: str, row: int | None, cause: object) -> None:
        self.problem_count += 1
        if len(self.problems) < PROBLEMS_KEPT:
            self.problems.append(RowProblem(file, row, str(cause)))

    def note(self, text: str) -> None:
        if len(self.notes) < PROBLEMS_KEPT:
            self.notes.append(text)
