"""How long events take from their commit to their projection."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from counterfoil.common.bus.inbox import Message
from counterfoil.common.telemetry.metrics import BatchHistogram

_SAMPLES = 8
_SECONDS = BatchHistogram(
    "counterfoil_projection_seconds",
    "From an event's entering its outbox to its being projected.",
    (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)


def observe(projected: Sequence[Message]) -> None:
    """A few events of the batch are timed, and each stands for those that follow it."""
    now, step = datetime.now(UTC), len(projected) // _SAMPLES + 1
    for at in range(0, len(projected), step):
        written = dict(projected[at].record.headers).get("ce_time") or b""
        with suppress(ValueError, TypeError):  # CloudEvents need not have a time
            taken = now - datetime.fromisoformat(written.decode())
            _SECONDS.observe(taken.total_seconds(), min(step, len(projected) - at))
