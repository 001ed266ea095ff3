from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.ledger import AccountOpened, AccountStatus, FreezeScope
from counterfoil.common.money import Amount, Currency, SignedAmount
from counterfoil.ledger.model import Origin


@dataclass(slots=True)
class Opening:
    """A checked request for an account."""

    code: str
    floor: int | None
    decimals: int
    metadata: dict[str, str]
    origin: Origin
    product: str | None


@dataclass(slots=True)
class Opened:
    account: AccountOpened
    fresh: bool


@dataclass(slots=True)
class Account:
    """`available` is `posted` less `held`, and less any credits that are dated in the future.

    `version` counts the changes to the account.
    """

    code: AccountCode
    currency: Currency
    posted: SignedAmount
    held: Amount
    available: SignedAmount
    version: int
    floor: SignedAmount | None
    status: AccountStatus
    metadata: dict[str, str]
    region: str
    owner: str | None
    actor: str
    opened_at: datetime


@dataclass(slots=True)
class Freeze:
    """`id` is that of the request that placed it, and `actor` is its author."""

    id: Id
    account: AccountCode
    scope: FreezeScope
    reason: str | None
    actor: str
    owner: str | None
    version: int
    recorded_at: datetime
