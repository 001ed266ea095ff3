"""What is sent, and what follows each answer."""

import random
from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime
from secrets import token_bytes

from msgspec import Raw, json
from standardwebhooks import Webhook

from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.vocabulary import DeliveryStatus
from counterfoil.payments.webhooks.model import Due, Tried

# Requests that one process has open to one endpoint.
AT_ONCE = 16
# Seconds. Less than servers usually allow, so that we are the ones to hang up.
KEEP_ALIVE = 1.5
GONE = 410
_SLOW_DOWN = (429, 503)


def new_secret() -> str:
    return "whsec_" + b64encode(token_bytes(32)).decode()


def body_of(event: Envelope, time: datetime) -> bytes:
    id, type, _, _, data = event
    return json.encode({"id": id, "type": type, "timestamp": time, "data": Raw(data)})


def headers_of(due: Due, secrets: Sequence[str], now: datetime) -> dict[str, str]:
    signatures = [Webhook(secret).sign(due.id, now, due.body) for secret in secrets]
    return {
        "content-type": "application/json",
        "user-agent": "Counterfoil",
        "webhook-id": due.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


def succeeded(tried: Tried) -> bool:
    return 200 <= (tried.attempt.status or 0) < 300


def after(tried: Tried, pauses: Sequence[float]) -> tuple[DeliveryStatus, float | None]:
    """The delivery's status now, and the seconds until its next try."""
    if succeeded(tried):
        return "delivered", None
    if tried.due.tries >= len(pauses):
        return "failed", None
    return "pending", max(pauses[tried.due.tries] * random.uniform(1, 1.1), tried.asked)


def failures_after(before: int, tried: Sequence[Tried]) -> int:
    """How many tries in a row have now failed."""
    return 0 if any(map(succeeded, tried)) else before + len(tried)


def rest_after(tried: Sequence[Tried], failures: int, pauses: Sequence[float]) -> float:
    """The seconds for which the whole endpoint is left alone."""
    asked = [each.asked for each in tried if each.attempt.status in _SLOW_DOWN]
    # Otherwise a long queue for a dead receiver would take all the processor, failing.
    return max([pauses[0] if failures >= AT_ONCE else 0, *asked])
