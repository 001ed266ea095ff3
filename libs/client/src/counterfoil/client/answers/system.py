"""How each service is doing. Counts of what waits stop at 10,000."""

from datetime import date, datetime

from msgspec import Struct

from counterfoil.client.answers import Rebuild, RegionLag, Seal


class Outbox(Struct):
    """A row is one transaction's messages for a topic."""

    rows: int
    age_seconds: float


class Queues(Struct):
    """`messaging` says whether the service's consumers are connected.

    `restore_since` is set from when a database is restored until `counterfoil recover` has run.
    """

    service: str
    messaging: bool
    dead_letters: int
    outbox: Outbox | None
    restore_since: datetime | None = None


class GroupLag(Struct):
    group: str
    records: int
    position: int


class DayRun(Struct):
    day: date
    finished_at: datetime


class Verification(Struct):
    """How a `counterfoil verify` ended."""

    began_at: datetime
    ended_at: datetime
    accounts: int
    journals: int
    faults: int


class LedgerStatus(Struct):
    queues: Queues
    business_day: date
    days_behind: int
    last_day_run: DayRun | None
    last_audit: Verification | None
    seal: Seal


class RailStatus(Struct):
    """Payments that no process has tried for five minutes, and those undecided for a day."""

    rail: str
    unattended: int
    unanswered: int


class PaymentsStatus(Struct):
    """`stalled` payments have waited five minutes for the ledger, or to begin when scheduled."""

    queues: Queues
    parked: int
    stalled: int
    rails: list[RailStatus]
    open_breaks: int
    oldest_break_at: datetime | None
    failing_webhooks: int


class CustomersStatus(Struct):
    queues: Queues


class ReadModelStatus(Struct):
    """`consumers` is None if Kafka did not answer, and empty where there is no Kafka."""

    queues: Queues
    as_of: datetime | None
    lag_ms: int | None
    rebuild: Rebuild | None
    consumers: list[GroupLag] | None
    regions: tuple[RegionLag, ...] = ()


class RelayStatus(Struct):
    """`stalled` names the outboxes that it cannot publish."""

    stalled: list[str]
    consumers: list[GroupLag] | None
