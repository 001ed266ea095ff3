from dataclasses import dataclass
from datetime import date, datetime

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.ids import Id
from counterfoil.common.messages.ledger import AccountOpened
from counterfoil.common.money import Amount, Currency, SignedAmount
from counterfoil.ledger.model import Origin


@dataclass(slots=True)
class Opening:
    """A checked request for an account."""

    code: str
    floor: int | None
    decimals: int
    origin: Origin


@dataclass(slots=True)
class Opened:
    account: AccountOpened
    fresh: bool


@dataclass(slots=True)
class Account:
    """`available` is `posted` less `held`. `version` counts the changes to the account."""

    code: AccountCode
    currency: Currency
    posted: SignedAmount
    held: Amount
    available: SignedAmount
    version: int
    floor: SignedAmount | None
    region: str
    owner: str | None
    actor: str
    opened_at: datetime


@dataclass(slots=True)
class AccountEntry:
    journal: Id
    kind: str
    direction: Direction
    amount: Amount
    balance: SignedAmount
    version: int
    effective_date: date
    recorded_at: datetime
