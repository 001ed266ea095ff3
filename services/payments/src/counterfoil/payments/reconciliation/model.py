from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from counterfoil.common.chart import FLOAT_PREFIX, AccountCode
from counterfoil.common.fields import MustBe, Sentence, Strict
from counterfoil.common.ids import Id
from counterfoil.common.money import Currency, SignedAmount
from counterfoil.common.vocabulary import BreakKind, BreakStatus, Door, ItemStatus, Side
from counterfoil.payments.statements.model import Profile, Statement

MAX_BYTES = 512 * 2**20
MAX_STATEMENTS = 5000
# How far apart two items may be and still be about one payment, when only a reference says so.
REACH_DAYS = 35

Rule = Literal["reference", "batch", "amount_and_date", "reversal", "hand", "journal", "accepted"]


def plain_identifier(text: str) -> str:
    return "".join(text.split()).upper()


def _float_account(code: str) -> str:
    if not code.startswith(FLOAT_PREFIX):
        raise ValueError(f"must be a float account, such as {FLOAT_PREFIX}bank.EUR")
    return code


FloatCode = Annotated[AccountCode, AfterValidator(_float_account)]
Number = Annotated[int, Field(ge=0, lt=2**63)]
Words = Annotated[Sentence, StringConstraints(min_length=1)]
BreakReference = Annotated[
    str,
    StringConstraints(pattern=r"^([Bb][Rr][Kk]-?)?[0-9]{1,18}$"),
    MustBe("a break's reference, such as BRK-000012, or its number"),
]
_Identifier = Annotated[
    str, StringConstraints(pattern=r"^[!-~][ -~]{0,99}$"), AfterValidator(plain_identifier)
]


class SettingsRequest(Strict):
    """What is left out stays as it is."""

    account: FloatCode
    identifiers: Annotated[list[_Identifier], Field(max_length=20)] | None = Field(
        default=None, description="What the bank's statements call the account, such as its IBAN."
    )
    grace_days: Annotated[int, Field(ge=0, le=90)] | None = Field(
        default=None, description="How long the other side may take to turn up. At first 2."
    )
    match_days: Annotated[int, Field(ge=0, le=REACH_DAYS)] | None = Field(
        default=None, description="How far apart a match by amount may be. At first 3."
    )
    auto_confirm: bool | None = Field(
        default=None,
        description="Whether a match by amount and date alone stands without a person's "
        "confirmation. At first false.",
    )
    profile: Profile | None = Field(default=None, description="For CSV. Null removes it.")


class AssignRequest(Strict):
    owner: Words | None = Field(description="Null for nobody.")


class ResolveBreakRequest(Strict):
    id: Id | None = None
    reason: Words
    journal: Id | None = Field(
        default=None,
        description="A posted journal that makes up the difference. Without one, the difference "
        "is accepted, and stays in the account's proof.",
    )


class WithdrawRequest(Strict):
    id: Id | None = None
    reason: Words


class MatchRequest(Strict):
    id: Id | None = None
    items: Annotated[list[Number], Field(min_length=2, max_length=10_000)]
    reason: Words


class ConfirmRequest(Strict):
    """With neither `matches` nor `through`, it confirms every suggestion that waits."""

    id: Id | None = None
    matches: Annotated[list[Number], Field(max_length=10_000)] | None = Field(
        default=None, description="Only these. If one no longer stands, none is confirmed."
    )
    through: Number | None = Field(
        default=None,
        description="Only those numbered up to this. A later suggestion has a higher number.",
    )


class UndoRequest(Strict):
    id: Id | None = None
    reason: Words


@dataclass(slots=True)
class Account:
    number: int
    code: str
    currency: str
    decimals: int
    identifiers: list[str]
    grace_days: int
    match_days: int
    auto_confirm: bool
    profile: Profile | None


@dataclass(slots=True)
class Reading:
    """A statement as read from a file, before it is stored. Balances are minor units."""

    id: str
    account: Account
    statement: Statement
    label: str | None
    identifier: str | None
    days: tuple[date, date] | tuple[None, None]
    opening: int | None
    closing: int | None
    lines: int


@dataclass(slots=True)
class Span:
    """A statement's days and balances, in minor units."""

    number: int
    id: str
    first_day: date
    last_day: date
    opening: int
    closing: int
    # The lines that it shares with earlier ones.
    known: int = 0


@dataclass(slots=True)
class LoadedStatement:
    """`known` of its `lines` had come already, in another statement."""

    id: Id
    account: AccountCode
    received_at: datetime
    sender: str
    door: Door
    format: str
    label: str | None
    first_day: date | None
    last_day: date | None
    opening: SignedAmount | None
    closing: SignedAmount | None
    lines: int
    known: int
    adds_up: bool | None
    problems: list[str]


@dataclass(slots=True)
class Gap:
    """The statement `before` does not open where the statement `after` closed."""

    account: AccountCode
    after: Id
    before: Id
    last_day: date
    next_day: date
    amount: SignedAmount


@dataclass(slots=True)
class Loaded:
    """A file's statements, and the gaps that their accounts have now."""

    statements: list[LoadedStatement]
    gaps: list[Gap]


@dataclass(slots=True)
class Withdrawn:
    statement: Id


@dataclass(slots=True)
class Item:
    """An entry of ours or a line of the bank's. Money in is positive."""

    number: int
    account: AccountCode
    side: Side
    date: date
    amount: SignedAmount
    currency: Currency
    reference: str | None
    status: ItemStatus
    match: int | None
    rule: Rule | None
    journal: Id | None
    kind: str | None
    payment: Id | None
    statement: Id | None
    line: int | None
    counterparty: str | None
    remittance: str | None


@dataclass(slots=True)
class Match:
    match: int
    items: list[Item]


@dataclass(slots=True)
class Confirmed:
    """How many suggestions the request confirmed."""

    confirmed: int


@dataclass(slots=True)
class Break:
    """`difference` is what a journal must add to the account, if the currencies are the same."""

    id: Id
    number: int
    reference: str
    account: AccountCode
    kind: BreakKind
    status: BreakStatus
    date: date
    age_days: int
    difference: SignedAmount | None
    line: Item | None
    entry: Item | None
    duplicate_of: int | None
    owner: str | None
    opened_at: datetime
    ended_at: datetime | None
    ended_by: str | None
    reason: str | None
    journal: Id | None


@dataclass(slots=True)
class Counterparts:
    """Each of `exact` makes up a break's difference alone. Each of `partial` is a part of it."""

    exact: list[Item]
    partial: list[Item]


@dataclass(slots=True)
class Run:
    """What one run did. `lines` and `entries` are those that it matched or suggested.

    `breaks_open` and `suggestions` are all that wait afterwards.
    """

    lines: int
    entries: int
    breaks_opened: int
    breaks_ended: int
    breaks_open: int
    suggestions: int


@dataclass(slots=True)
class Total:
    count: int
    amount: SignedAmount


@dataclass(slots=True)
class Reconciliation:
    """An account's settings, and the proof of its balance.

    `statement_balance` is `ledger_balance` + `opening_difference` + `open_lines` - `open_entries`
    + `accepted` + `unexplained`. Those that need the bank's balance are null until it gives one.
    """

    account: AccountCode
    identifiers: list[str]
    grace_days: int
    match_days: int
    auto_confirm: bool
    profile: dict[str, object] | None
    matched_at: datetime | None
    first_day: date | None
    last_day: date | None
    statement_balance: SignedAmount | None
    ledger_balance: SignedAmount
    opening_difference: SignedAmount | None
    open_lines: Total
    open_entries: Total
    accepted: SignedAmount
    unexplained: SignedAmount | None
    breaks: dict[BreakKind, int]
    # The matches that wait for confirmation, and the highest number among them.
    suggestions: int
    last_suggestion: int | None
    gaps: list[Gap]
    not_adding_up: list[Id]
    # The balances are proved, and there is no break, suggestion, gap or opening difference.
    reconciled: bool
