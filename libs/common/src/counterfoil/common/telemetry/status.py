"""What a service says about itself. One reading feeds its status route and its gauges.

Nothing here is kept up to date in the background: it is read when somebody asks.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

# Counting stops here, so that the worst day is as cheap to report as any other.
MOST_COUNTED = 10_000


@dataclass
class Reading:
    """One sample of the gauge `counterfoil_<name>`."""

    name: str
    meaning: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


class Status(Protocol):
    def readings(self) -> Iterable[Reading]: ...


@dataclass
class Outbox:
    """A row is one transaction's messages for a topic. Past 10,000, `rows` may be a little high."""

    rows: int
    age_seconds: float


@dataclass
class Queues:
    """`messaging` says whether its consumers are connected. Counting stops at 10,000.

    `restore_since` is set from when a database is restored until `counterfoil recover` has run.
    """

    service: str
    messaging: bool
    dead_letters: int
    outbox: Outbox | None
    restore_since: datetime | None = None

    def readings(self) -> Iterator[Reading]:
        own = {"service": self.service}
        yield Reading("dead_letters", "Records that wait for a person.", self.dead_letters, own)
        yield Reading("restore_open", "Whether a restore waits.", bool(self.restore_since), own)
        if self.outbox:
            own, age = {"outbox": self.service}, self.outbox.age_seconds
            yield Reading("outbox_rows", "Rows that wait for the relay.", self.outbox.rows, own)
            yield Reading("outbox_age_seconds", "How long the oldest row has waited.", age, own)


@dataclass
class GroupLag:
    """`position` is the sum of the group's offsets. It stands still while the group does."""

    group: str
    records: int
    position: int


def lag_readings(groups: list[GroupLag] | None) -> Iterator[Reading]:
    yield Reading("kafka_up", "Whether Kafka answered.", groups is not None)
    for each in groups or ():
        own = {"group": each.group}
        yield Reading("consumer_lag_records", "Records that have yet to act.", each.records, own)
        yield Reading("consumer_position", "The sum of a group's offsets.", each.position, own)
