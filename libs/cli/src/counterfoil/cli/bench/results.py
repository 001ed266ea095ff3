"""What a run has found so far. `--json` prints it as it is."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil


@dataclass
class Rate:
    name: str
    per_second: int
    # As measured in turn with this rate.
    b: int
    times_b: float
    peak_mb: int | None
    # From the end of the load until the dashboard showed it all.
    drain_seconds: float | None


@dataclass
class Wait:
    name: str
    count: int
    median_ms: float
    p99_ms: float

    @classmethod
    def of(cls, name: str, seconds: Sequence[float]) -> "Wait":
        median, p99 = statistics.median(seconds), percentile(seconds, 99)
        return cls(name, len(seconds), round(median * 1000, 2), round(p99 * 1000, 2))


@dataclass
class Timing:
    """One client's medians. `sizes` names its group, and says what small and large are there."""

    name: str
    sizes: str
    small_ms: float
    large_ms: float | None = None
    # The calling process's own CPU time, in the larger case. The rest is the route's.
    caller_ms: float | None = None


@dataclass
class PageTiming:
    name: str
    median_ms: float
    p95_ms: float


@dataclass
class Idle:
    percent_of_a_core: dict[str, float]
    mb: dict[str, int]


@dataclass
class Cost:
    """Of one transfer or payment, beyond what the idle stack would have used in that time."""

    name: str
    count: int
    cpu_microseconds: dict[str, int]
    # Tables with their indexes, by service; the write-ahead log; and Kafka's records.
    bytes: dict[str, int]


@dataclass
class Costs:
    each: list[Cost]
    idle_percent_of_a_core: dict[str, float]
    idle_mb: dict[str, int]
    # The most that was seen at the end of a workload.
    loaded_mb: dict[str, int]


@dataclass
class Stage:
    """`journals` is the size of the books as it began, and `mb` the memory as it ended."""

    name: str
    accounts: int
    journals: int
    rates: list[Rate]
    mb: dict[str, int]


@dataclass
class Results:
    machine: str
    flush_ms: float
    # The median of the whole run.
    b: int | None = None
    rates: list[Rate] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    bytes_a_journal: int | None = None
    bytes_by_table: dict[str, int] = field(default_factory=dict)
    idle: Idle | None = None
    costs: Costs | None = None
    large_account_entries: int = 0
    features: list[Timing] = field(default_factory=list)
    pages: list[PageTiming] = field(default_factory=list)
    # The first is of the small books.
    scale: list[Stage] = field(default_factory=list)
    # None until the run has reached its end.
    journals_verified: int | None = None


class Samples:
    """Rates that were measured in turn with B. Each is said as it comes."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self.b: list[float] = []
        self._rates: dict[str, list[float]] = defaultdict(list)
        self._drains: dict[str, list[float]] = defaultdict(list)
        self._peaks: dict[str, int] = {}

    def add(
        self, name: str, per_second: float, *, peak_mb: int = 0, drain: float | None = None
    ) -> None:
        self._rates[name].append(per_second)
        self._peaks[name] = max(peak_mb, self._peaks.get(name, 0))
        self._drains[name] += [] if drain is None else [drain]
        self._say(f"  {name}: {per_second:,.0f} a second")

    def medians(self) -> list[Rate]:
        return [self._median(name) for name in self._rates]

    def _median(self, name: str) -> Rate:
        rate, b = statistics.median(self._rates[name]), statistics.median(self.b)
        drain = round(statistics.median(self._drains[name]), 2) if self._drains[name] else None
        peak = self._peaks[name] or None
        return Rate(name, round(rate), round(b), round(rate / b, 2), peak, drain)


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[ceil(len(values) * percent / 100) - 1]
