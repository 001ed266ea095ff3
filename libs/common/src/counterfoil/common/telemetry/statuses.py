"""Each service's status: what its route answers, the client reads, and its gauges show."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from counterfoil.common.telemetry.status import GroupLag, Queues, Reading, lag_readings


@dataclass
class Head:
    """`hash` covers `records` records, which are all those numbered up to `through`."""

    seal: int
    through: int
    records: int
    hash: str
    sealed_at: datetime | None


@dataclass
class DayRun:
    day: date
    finished_at: datetime


@dataclass
class Verification:
    """How a `counterfoil verify` ended."""

    began_at: datetime
    ended_at: datetime
    accounts: int
    journals: int
    faults: int


@dataclass
class LedgerStatus:
    """`days_behind` counts the business days that have ended and are not finished."""

    queues: Queues
    business_day: date
    days_behind: int
    last_day_run: DayRun | None
    last_audit: Verification | None
    seal: Head

    def readings(self) -> Iterator[Reading]:
        yield from self.queues.readings()
        yield Reading("days_behind", "Business days that ended unfinished.", self.days_behind)
        ran = self.last_day_run.finished_at.timestamp() if self.last_day_run else 0
        yield Reading("day_run_timestamp_seconds", "When a day's run last finished, or 0.", ran)
        audited = self.last_audit.ended_at.timestamp() if self.last_audit else 0
        yield Reading("audit_timestamp_seconds", "When the last audit ended, or 0.", audited)
        if self.last_audit:
            yield Reading("audit_faults", "What the last audit found.", self.last_audit.faults)


@dataclass
class RailStatus:
    """`unattended` payments have been due a try for five minutes, so no process is keeping up.

    `unanswered` ones are being tried, and the other side has not decided them in a day.
    """

    rail: str
    unattended: int
    unanswered: int


@dataclass
class PaymentsStatus:
    """`stalled` payments have waited five minutes for the ledger or another region, or to begin
    when scheduled.

    A webhook endpoint is failing when a delivery has waited 15 minutes. Counting stops at 10,000.
    """

    queues: Queues
    parked: int
    stalled: int
    rails: list[RailStatus]
    open_breaks: int
    oldest_break_at: datetime | None
    failing_webhooks: int
    suggested_matches: int = 0

    def readings(self) -> Iterator[Reading]:
        yield from self.queues.readings()
        stuck = [(self.parked, {"cause": "parked"}), (self.stalled, {"cause": "stalled"})]
        for each in self.rails:
            stuck.append((each.unattended, {"cause": "unattended", "rail": each.rail}))
            stuck.append((each.unanswered, {"cause": "unanswered", "rail": each.rail}))
        for count, labels in stuck:
            yield Reading("stuck_payments", "Payments that are not moving.", count, labels)
        yield Reading("open_breaks", "Reconciliation breaks that are open.", self.open_breaks)
        opened = self.oldest_break_at.timestamp() if self.oldest_break_at else 0
        yield Reading("oldest_break_timestamp_seconds", "When it was opened, or 0.", opened)
        yield Reading("suggested_matches", "Matches that await a person.", self.suggested_matches)
        yield Reading("failing_webhooks", "Endpoints that are behind.", self.failing_webhooks)


@dataclass
class CustomersStatus:
    queues: Queues

    def readings(self) -> Iterator[Reading]:
        return self.queues.readings()


@dataclass
class RegionLag:
    """All that the region committed before `as_of` is counted. Null until it is heard from."""

    region: str
    as_of: datetime | None
    lag_ms: int | None


@dataclass
class Rebuild:
    """`awaiting` names the services whose replay, with this id, has not been seen to end.

    Another region's are named with it, as `us.ledger`.
    """

    id: str
    status: Literal["building", "done", "abandoned"]
    awaiting: list[str]


@dataclass
class ReadModelStatus:
    """`consumers` has every service's groups. It is null if Kafka did not answer, and empty
    where there is no Kafka. `rebuild` is the one under way. The lag is this region's.

    `covered` says, for each currency, whether the whole bank's float covers all that it owes.
    """

    queues: Queues
    as_of: datetime | None
    lag_ms: int | None
    rebuild: Rebuild | None
    consumers: list[GroupLag] | None
    regions: list[RegionLag] = field(default_factory=list)
    covered: dict[str, bool] = field(default_factory=dict)

    def readings(self) -> Iterator[Reading]:
        yield from self.queues.readings()
        yield from lag_readings(self.consumers)
        for each in self.regions:
            lag, labels = _seconds(each.lag_ms), {"region": each.region}
            yield Reading("region_lag_seconds", "How long since a region was heard.", lag, labels)
        for currency, covered in self.covered.items():
            labels = {"currency": currency}
            yield Reading(
                "float_covered", "Whether the float covers what is owed.", covered, labels
            )
        lag = _seconds(self.lag_ms)
        yield Reading("readmodel_lag_seconds", "How far behind the read model may be.", lag)
        yield Reading("readmodel_rebuilding", "Whether a rebuild is under way.", bool(self.rebuild))


def _seconds(lag_ms: int | None) -> float:
    return float("inf") if lag_ms is None else lag_ms / 1000


@dataclass
class RelayStatus:
    """`stalled` names the outboxes that it cannot publish.

    The read model reports `consumers` too, so that lag is seen while either of the two lives.
    """

    stalled: list[str]
    consumers: list[GroupLag] | None

    def readings(self) -> Iterator[Reading]:
        yield Reading("stalled_outboxes", "Outboxes that it cannot publish.", len(self.stalled))
        yield from lag_readings(self.consumers)
