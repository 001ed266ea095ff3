"""Reports, closed periods and manual journals. Each item of a report is in one currency."""

from datetime import date, datetime
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from counterfoil.common.chart import Direction
from counterfoil.common.vocabulary import Basis, ProposalStatus

Item = TypeVar("Item")


class Report(Struct, Generic[Item]):
    """Interest is accrued through `finished_through`. If `closed`, no journal can change it."""

    first_day: date | None
    last_day: date
    finished_through: date | None
    closed: bool
    items: list[Item]


class TrialLine(Struct):
    heading: str
    basis: Basis
    debit: str
    credit: str


class TrialBalance(Struct):
    currency: str
    lines: list[TrialLine]
    debits: str
    credits: str
    balanced: bool


class ReportLine(Struct):
    """The amount is on the normal side of the heading's type."""

    heading: str
    basis: Basis
    amount: str


class ReportSection(Struct):
    lines: list[ReportLine]
    total: str


class BalanceSheet(Struct):
    currency: str
    assets: ReportSection
    liabilities: ReportSection
    equity: ReportSection
    balanced: bool


class ProfitAndLoss(Struct):
    currency: str
    revenue: ReportSection
    expenses: ReportSection
    profit: str


class FloatCover(Struct):
    """`accrued_interest` is owed on deposits, beyond `liabilities`.

    `float_overdrawn` is in `liabilities`. `overdrafts` and `receivables` are owed to us.
    """

    currency: str
    float: str
    liabilities: str
    float_surplus: str
    float_cover: str | None
    covered: bool
    accrued_interest: str
    overdrafts: str
    receivables: str
    float_overdrawn: str


class FxExposure(Struct):
    """`position` is what conversions have left the bank long of, or with a minus sign short of."""

    currency: str
    position: str
    assets: str
    liabilities: str
    accrued_interest: str
    net_assets: str


class ReservePosition(Struct):
    """`accrued_interest` has been earned, and is not yet in `held`."""

    currency: str
    deposits: str
    ratio: str
    required: str
    held: str
    excess: str
    met: bool
    accrued_interest: str
    overdrafts: str


class InterestMargin(Struct):
    """One day's. `restated` is what backdating added to earlier days, and is not in the margin."""

    day: date
    currency: str
    loan_interest: str
    reserve_interest: str
    deposit_interest: str
    net_interest: str
    restated: str
    deposits: str
    margin: str | None
    margin_exactly: str | None


class PeriodChange(Struct):
    """`closed_through` is the last closed day after this change, and `was` the last before it."""

    id: str
    action: Literal["closed", "reopened"]
    closed_through: date | None
    was: date | None
    actor: str
    reason: str | None
    recorded_at: datetime


class ProposedEntry(Struct):
    account: str
    direction: Direction
    amount: str
    expected_version: int | None


class ProposalRefusal(Struct):
    code: str
    detail: str


class Proposal(Struct):
    """`approved` lasts only until it is `posted`, as `journal`, or `refused`, for `refusal`."""

    id: str
    reason: str
    entries: list[ProposedEntry]
    reverses: str | None
    effective_date: date | None
    metadata: dict[str, str]
    proposed_by: str
    proposed_at: datetime
    status: ProposalStatus
    decided_by: str | None
    decided_at: datetime | None
    note: str | None
    journal: str | None
    refusal: ProposalRefusal | None
