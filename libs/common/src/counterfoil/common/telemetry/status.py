"""What a service says about itself. One reading feeds its status route and its gauges.

Nothing here is kept up to date in the background: it is read when somebody asks, by queries whose
cost does not grow with a backlog.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from prometheus_client import Metric, generate_latest

from counterfoil.common.database import Pool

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
    """`messaging` says whether its consumers are connected. Counting stops at 10,000."""

    service: str
    messaging: bool
    dead_letters: int
    outbox: Outbox | None

    def readings(self) -> Iterator[Reading]:
        own = {"service": self.service}
        yield Reading("dead_letters", "Records that wait for a person.", self.dead_letters, own)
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


def counting(rows: str) -> str:
    """An SQL expression for how many rows a `FROM` clause gives, up to `MOST_COUNTED`."""
    return f"(SELECT count(*) FROM (SELECT FROM {rows} LIMIT {MOST_COUNTED}) counted)"


async def count_dead_letters(pool: Pool) -> int:
    parked = counting("dead_letter WHERE status = 'parked'")
    count: int = await pool.fetchval(f"SELECT {parked}")
    return count


async def measure_outbox(pool: Pool) -> Outbox:
    """Its owner does this, and not the relay, so that it is seen when the relay is dead."""
    ((counted, span, age),) = await pool.fetch(
        f"""
        SELECT {counting("outbox ORDER BY id")},
               (SELECT max(id) - min(id) + 1 FROM outbox),
               (SELECT extract(epoch FROM clock_timestamp() - created_at)::float8
                FROM outbox ORDER BY id LIMIT 1)
        """
    )
    return Outbox(counted if counted < MOST_COUNTED else span, round(max(age or 0.0, 0.0), 3))


class Gauges:
    """Made for one scrape, so a figure that could not be read is absent, and never stale."""

    def __init__(self, readings: Iterable[Reading]) -> None:
        self._families: dict[str, Metric] = {}
        for each in readings:
            name = f"counterfoil_{each.name}"
            family = self._families.setdefault(name, Metric(name, each.meaning, "gauge"))
            family.add_sample(name, dict(each.labels), each.value)

    def collect(self) -> Iterable[Metric]:
        return self._families.values()

    def text(self) -> bytes:
        return generate_latest(self)
