"""The Prometheus metrics that every service shares."""

from prometheus_client import Counter, Gauge, Histogram

HTTP_SECONDS = Histogram(
    "counterfoil_http_request_seconds",
    "Time taken to answer a request.",
    ["service", "method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
BATCH_SIZE = Histogram(
    "counterfoil_writer_batch_size",
    "Items that a writer put into one transaction.",
    ["writer"],
    buckets=(1, 4, 16, 64, 256, 1024, 4096, 16384),
)
CONSUMED = Counter("counterfoil_consumed_records", "Records that a consumer took.", ["consumer"])
DEAD_LETTERS = Gauge("counterfoil_dead_letters", "Records that wait for a person.", ["service"])
