"""What the ledger publishes. All is keyed by region, so an account's changes stay in order.

`owner` is the producer whose command topic asked, or null for HTTP. `actor` is who asked.
"""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.messages.proposals import BREAK_CHECK_REQUESTED, PROPOSAL_CHANGED
from counterfoil.common.money import Amount, Currency, SignedAmount
from counterfoil.common.vocabulary import AccountStatus as AccountStatus
from counterfoil.common.vocabulary import Cycle, DayCount, ProductKind

HoldStatus = Literal["held", "released", "expired"]
FreezeScope = Literal["debits", "all"]
ControlAction = Literal["freeze", "unfreeze", "floor", "close", "reopen"]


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
    metadata: dict[str, str]
    opened_at: datetime
    owner: str | None
    actor: str
    region: str
    epoch: int
    product: str | None = None


@dataclass(slots=True)
class Entry:
    """One side of a movement, with the version and balances that it left its account at."""

    account: AccountCode
    direction: Direction
    amount: Amount
    balance: SignedAmount
    held: Amount
    available: SignedAmount
    version: int


@dataclass(slots=True)
class Journal:
    """It is `forced` if it took an account under its floor, for money that had moved outside."""

    id: Id
    kind: str
    operation_id: Id | None
    effective_date: date
    recorded_at: datetime
    entries: list[Entry]
    metadata: dict[str, str]
    reverses: Id | None
    captures: Id | None
    owner: str | None
    actor: str
    region: str
    epoch: int
    forced: bool = False


@dataclass(slots=True)
class BatchStarted:
    """The journals that follow were committed together, as an atomic batch.

    It is published before them, so that a reader who has only some of them can tell.
    """

    id: Id
    journals: list[Id]
    owner: str | None
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class PostedBatch:
    """An atomic batch. Each of its journals is also an event of its own, published before this."""

    id: Id
    journals: list[Id]
    recorded_at: datetime
    owner: str | None
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class Change:
    """A change to an account that is not an entry, with the state that it left the account in."""

    id: Id
    account: AccountCode
    posted: SignedAmount
    held: Amount
    available: SignedAmount
    version: int
    recorded_at: datetime
    owner: str | None
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class HoldChange(Change):
    """`hold` is the hold's id, and `id` this change's. They are the same when it is placed.

    A capture is not one of these, but a journal that names the hold in `captures`.
    """

    hold: Id
    status: HoldStatus
    amount: Amount
    expires_at: datetime | None
    kind: str
    operation_id: Id | None
    metadata: dict[str, str]


@dataclass(slots=True)
class AccountChange(Change):
    """A freeze, an unfreeze, a closing, a reopening or a new floor, as `action` says.

    A freeze has a `scope`, and an unfreeze names in `lifts` the freeze that it ended. A closing
    lists the `journals` that paid its interest and swept its balance to `pay_to`. They are
    published just before it, with its id as their `operation_id`. `action` is null on changes from
    releases that did not record it.
    """

    status: AccountStatus
    floor: SignedAmount | None
    reason: str | None
    action: ControlAction | None = None
    scope: FreezeScope | None = None
    lifts: Id | None = None
    pay_to: AccountCode | None = None
    journals: list[Id] = field(default_factory=list)


@dataclass(slots=True)
class AvailabilityChanged:
    """An account's figures on a business day, where its last entry or change no longer gives them.

    It follows a day on which a credit that was dated in the future became available. It does not
    raise the account's `version`, so the newest figures are those of the highest version and day.
    """

    account: AccountCode
    posted: SignedAmount
    held: Amount
    available: SignedAmount
    version: int
    day: date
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
    """An account or an asset, named by `subject`, that was not created.

    With the code `number_taken`, `next_free` is the account number to try next.
    """

    subject: str
    code: str
    detail: str
    owner: str | None
    region: str
    epoch: int
    next_free: str | None = None


@dataclass(slots=True)
class DayStarted:
    """Journals after this that name no effective date belong to this day."""

    date: date
    started_at: datetime
    region: str
    epoch: int
    # The ratio that this day's reserve interest is worked out with. Earlier releases gave none.
    reserve_ratio: str | None = None


@dataclass(slots=True)
class EpochStarted:
    """A database was restored. From here on an account's versions may be used a second time."""

    started_at: datetime
    region: str
    epoch: int


@dataclass(slots=True)
class ProductRateAdded:
    """`fingerprint` is the digest of the request, in hex, by which a repeat is recognised."""

    id: Id
    product: str
    annual_rate: str
    starts: date
    fingerprint: str
    recorded_at: datetime
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class ProductAdded(ProductRateAdded):
    """A product, with its first rate."""

    kind: ProductKind
    cycle: Cycle
    day_count: DayCount


@dataclass(slots=True)
class InterestStarted:
    """An account that was opened without a product has been given one."""

    account: AccountCode
    product: str
    since: date
    actor: str
    region: str
    epoch: int


@dataclass(slots=True)
class PeriodChanged:
    """`closed_through` is the last closed day after this change, and `was` the last before it."""

    id: Id
    action: Literal["closed", "reopened"]
    closed_through: date | None
    was: date | None
    actor: str
    reason: str | None
    recorded_at: datetime
    fingerprint: str
    region: str
    epoch: int


@dataclass(slots=True)
class ListedEntry:
    """`reference` is that key of its journal's metadata."""

    version: int
    journal: Id
    kind: str
    operation_id: Id | None
    reverses: Id | None
    effective_date: date
    reference: str | None
    direction: Direction
    amount: Amount
    balance: SignedAmount


@dataclass(slots=True)
class EntriesListed:
    """A page of the answer to `list_entries`: those that follow the version `after`.

    If the `last` page says that there are `more`, ask again. An unknown account has none.
    """

    id: Id
    account: AccountCode
    after: int
    entries: list[ListedEntry]
    last: bool
    more: bool
    day: date
    owner: str | None
    region: str
    epoch: int


ENTRIES_LISTED = MessageType("ledger.entries_listed.v1", EntriesListed, "Entries, as asked for.")
DAY_STARTED = MessageType("ledger.day_started.v1", DayStarted, "The business day turned.")
EPOCH_STARTED = MessageType("ledger.epoch_started.v1", EpochStarted, "History has forked.")
ASSET_REGISTERED = MessageType("ledger.asset_registered.v1", AssetRegistered, "A new asset.")
ACCOUNT_OPENED = MessageType("ledger.account_opened.v1", AccountOpened, "A new account.")
JOURNAL_POSTED = MessageType("ledger.journal_posted.v1", Journal, "Money moved.")
BATCH_STARTED = MessageType("ledger.batch_started.v1", BatchStarted, "A batch's journals follow.")
BATCH_POSTED = MessageType("ledger.batch_posted.v1", PostedBatch, "An atomic batch went through.")
HOLD_BY_STATUS: dict[HoldStatus, MessageType[HoldChange]] = {
    "held": MessageType("ledger.hold_placed.v1", HoldChange, "Money was reserved."),
    "released": MessageType("ledger.hold_released.v1", HoldChange, "A hold was let go."),
    "expired": MessageType("ledger.hold_expired.v1", HoldChange, "A hold ran out."),
}
ACCOUNT_CHANGED = MessageType("ledger.account_changed.v1", AccountChange, "A new status or floor.")
AVAILABILITY_CHANGED = MessageType(
    "ledger.availability_changed.v1", AvailabilityChanged, "A future credit came due."
)
COMMAND_REFUSED = MessageType("ledger.command_refused.v1", Refusal, "Money did not move.")
REGISTRATION_REFUSED = MessageType(
    "ledger.registration_refused.v1", RegistrationRefused, "An account or asset was not created."
)
PRODUCT_ADDED = MessageType("ledger.product_added.v1", ProductAdded, "A new interest product.")
PRODUCT_RATE_ADDED = MessageType(
    "ledger.product_rate_added.v1", ProductRateAdded, "A product has a new rate."
)
INTEREST_STARTED = MessageType(
    "ledger.interest_started.v1", InterestStarted, "An account was given a product."
)
PERIOD_CHANGED = MessageType(
    "ledger.period_changed.v1", PeriodChanged, "A period was closed or reopened."
)

ALL: list[MessageType[Any]] = [
    ASSET_REGISTERED,
    ACCOUNT_OPENED,
    JOURNAL_POSTED,
    BATCH_STARTED,
    BATCH_POSTED,
    *HOLD_BY_STATUS.values(),
    ACCOUNT_CHANGED,
    AVAILABILITY_CHANGED,
    COMMAND_REFUSED,
    REGISTRATION_REFUSED,
    DAY_STARTED,
    EPOCH_STARTED,
    ENTRIES_LISTED,
    PROPOSAL_CHANGED,
    BREAK_CHECK_REQUESTED,
    PRODUCT_ADDED,
    PRODUCT_RATE_ADDED,
    INTEREST_STARTED,
    PERIOD_CHANGED,
]
