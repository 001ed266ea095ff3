"""The counters and histograms that services share. Gauges are read at a scrape: see `status`."""

from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client import REGISTRY, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import HistogramMetricFamily

from counterfoil.common.telemetry.status import Reading

BATCH_SIZE = Histogram(
    "counterfoil_writer_batch_size",
    "Items that a writer put into one transaction.",
    ["writer"],
    buckets=(1, 4, 16, 64, 256, 1024, 4096, 16384),
)
CONSUMED = Counter("counterfoil_consumed_records", "Records that a consumer took.", ["consumer"])
REFUSALS = Counter(
    "counterfoil_refusals",
    "Requests, items of batches and Kafka commands that were answered with a problem code.",
    ["service", "door", "code"],
)


def count_refusals(service: str, door: str, codes: Iterable[str]) -> None:
    for code, count in Tally(codes).items():
        REFUSALS.labels(service, door, code).inc(count)


class BatchHistogram:
    """Unlike `Histogram` it takes many equal observations at once, and no lock."""

    def __init__(
        self, name: str, meaning: str, buckets: Sequence[float], labels: Sequence[str] = ()
    ) -> None:
        self._name, self._meaning, self._buckets, self._labels = name, meaning, buckets, labels
        self._counts: dict[tuple[str, ...], list[int]] = {}
        self._sums: dict[tuple[str, ...], float] = {}
        REGISTRY.register(self)

    def observe(self, value: float, times: int, *labels: str) -> None:
        if labels not in self._counts:
            self._counts[labels], self._sums[labels] = [0] * (len(self._buckets) + 1), 0.0
        value = max(value, 0.0)  # it may be the difference between two machines' clocks
        self._counts[labels][bisect_left(self._buckets, value)] += times
        self._sums[labels] += value * times

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._meaning, labels=self._labels)
        bounds = [*(str(float(bound)) for bound in self._buckets), "+Inf"]
        for labels, counts in self._counts.items():
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            family.add_metric(labels, buckets, self._sums[labels])
        yield family


HTTP_SECONDS = BatchHistogram(
    "counterfoil_http_request_seconds",
    "Time taken to answer a request.",
    (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    ["service", "method", "route", "status"],
)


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
