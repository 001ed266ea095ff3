"""A bank's statements, and how they compare with a float account. Money in is positive."""

from datetime import date, datetime
from typing import Any

from msgspec import Struct

from counterfoil.common.vocabulary import BreakKind, BreakStatus, Door, ItemStatus, Side


class LoadedStatement(Struct):
    """`known` of its `lines` had come already. `adds_up` is None if it gives no balances."""

    id: str
    account: str
    received_at: datetime
    sender: str
    door: Door
    format: str
    label: str | None
    first_day: date | None
    last_day: date | None
    opening: str | None
    closing: str | None
    lines: int
    known: int
    adds_up: bool | None
    problems: list[str]


class Gap(Struct):
    """The statement `before` does not open where the statement `after` closed."""

    account: str
    after: str
    before: str
    last_day: date
    next_day: date
    amount: str


class Loaded(Struct):
    """A file's statements, and the gaps that their accounts have now."""

    statements: list[LoadedStatement]
    gaps: list[Gap]


class Withdrawn(Struct):
    statement: str


class Item(Struct):
    """An entry of ours or a line of the bank's. `match` is None while it is open."""

    number: int
    account: str
    side: Side
    date: date
    amount: str
    currency: str
    reference: str | None
    status: ItemStatus
    match: int | None
    rule: str | None
    journal: str | None
    kind: str | None
    payment: str | None
    statement: str | None
    line: int | None
    counterparty: str | None
    remittance: str | None


class Match(Struct):
    match: int
    items: list[Item]


class Confirmed(Struct):
    """How many suggestions the request confirmed."""

    confirmed: int


class Break(Struct):
    """`difference` is what a journal must add to the account, if the currencies are the same."""

    id: str
    number: int
    reference: str
    account: str
    kind: BreakKind
    status: BreakStatus
    date: date
    age_days: int
    difference: str | None
    line: Item | None
    entry: Item | None
    duplicate_of: int | None
    owner: str | None
    opened_at: datetime
    ended_at: datetime | None
    ended_by: str | None
    reason: str | None
    journal: str | None


class Counterparts(Struct):
    """Each of `exact` makes up a break's difference alone. Each of `partial` is a part of it."""

    exact: list[Item]
    partial: list[Item]


class Run(Struct):
    """`lines` and `entries` are those that it matched or suggested."""

    lines: int
    entries: int
    breaks_opened: int
    breaks_ended: int
    breaks_open: int
    suggestions: int


class OpenItems(Struct):
    count: int
    amount: str


class Reconciliation(Struct):
    """An account's settings, and the proof of its balance.

    `statement_balance` is `ledger_balance` + `opening_difference` + `open_lines` - `open_entries`
    + `accepted` + `unexplained`. Those that need the bank's balance are None until it gives one.
    """

    account: str
    identifiers: list[str]
    grace_days: int
    match_days: int
    auto_confirm: bool
    profile: dict[str, Any] | None
    matched_at: datetime | None
    first_day: date | None
    last_day: date | None
    statement_balance: str | None
    ledger_balance: str
    opening_difference: str | None
    open_lines: OpenItems
    open_entries: OpenItems
    accepted: str
    unexplained: str | None
    breaks: dict[BreakKind, int]
    suggestions: int
    last_suggestion: int | None
    gaps: list[Gap]
    not_adding_up: list[str]
    reconciled: bool
