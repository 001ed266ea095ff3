"""What the ledger publishes. All is keyed by region, so an account's changes stay in order.

`owner` is the producer whose command topic asked, or null for HTTP. `actor` is who asked.
"""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Amount, Currency, SignedAmount


@dataclass(slots=True)
class AssetRegistered:
    code: Currency
    decimals: int
    actor: str | None
    region: str
    epoch: int


@dataclass(slots=True)
class AccountOpened:
    """An account at version 0."""

    code: AccountCode
    currency: Currency
    decimals: int
    floor: SignedAmount | None
    opened_at: datetime
    owner: str | None
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class Entry:
    """One side of a movement, with the version and balance that it left its account at."""

    account: AccountCode
    direction: Direction
    amount: Amount
    balance: SignedAmount
    version: int


@dataclass(slots=True)
class Journal:
    id: Id
    kind: str
    operation_id: Id | None
    effective_date: date
    recorded_at: datetime
    entries: list[Entry]
    metadata: dict[str, str]
    reverses: Id | None
    owner: str | None
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class Refusal:
    """A command that changed nothing.

    If `final`, this is the id's outcome for ever. Otherwise the command was invalid or in
    conflict, and the id is as it was before.
    """

    id: Id
    code: str
    detail: str
    final: bool
    operation_id: Id | None
    owner: str | None
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class RegistrationRefused:
    """An account or an asset, named by `subject`, that was not created."""

    subject: str
    code: str
    detail: str
    owner: str | None
    region: str
    epoch: int


ASSET_REGISTERED = MessageType("ledger.asset_registered.v1", AssetRegistered, "A new asset.")
ACCOUNT_OPENED = MessageType("ledger.account_opened.v1", AccountOpened, "A new account.")
JOURNAL_POSTED = MessageType("ledger.journal_posted.v1", Journal, "Money moved.")
COMMAND_REFUSED = MessageType("ledger.command_refused.v1", Refusal, "Money did not move.")
REGISTRATION_REFUSED = MessageType(
    "ledger.registration_refused.v1", RegistrationRefused, "An account or asset was not created."
)

ALL: list[MessageType[Any]] = [
    ASSET_REGISTERED,
    ACCOUNT_OPENED,
    JOURNAL_POSTED,
    COMMAND_REFUSED,
    REGISTRATION_REFUSED,
]
