"""Payments' outcomes and how long they took, counted a transaction at a time."""

from collections import Counter as Tally
from collections.abc import Sequence
from datetime import datetime

from prometheus_client import Counter

from counterfoil.common.messages.payments import BY_STATUS, Payment
from counterfoil.common.telemetry.metrics import BatchHistogram

_PAYMENTS = Counter("counterfoil_payments", "Payments that reached a status.", ["status"])
# Each is exported from the start: a rate cannot see the step from absent to one.
_BY_STATUS = {status: _PAYMENTS.labels(status) for status in BY_STATUS}
_SECONDS = BatchHistogram(
    "counterfoil_payment_seconds",
    "From a payment's acceptance, or its scheduled time, to its completion.",
    (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600, 86_400),
    ["rail"],
)


def count(announced: Sequence[Payment], now: datetime) -> None:
    # Payments that were accepted together mostly end together, so there are few groups.
    alike = Tally((p.status, p.rail, p.created_at, p.execute_at) for p in announced)
    for (status, rail, created_at, execute_at), times in alike.items():
        _BY_STATUS[status].inc(times)
        if status == "completed":
            began = max(created_at, execute_at or created_at)
            _SECONDS.observe((now - began).total_seconds(), times, rail or "none")
