"""Signs callbacks, and sends each until it is acknowledged."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from msgspec import json
from standardwebhooks import Webhook

from counterfoil.cli.sandbox.acquirer.book import Entry

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 2


def shown(entry: Entry) -> dict[str, str | None]:
    names = ("id", "key", "kind", "status", "amount", "currency", "reason")
    return {name: getattr(entry, name) for name in names}


async def deliver(http: httpx.AsyncClient, url: str, secret: str, entry: Entry) -> None:
    type = "operation.reversed" if entry.status == "reversed" else "operation.updated"
    at = datetime.fromtimestamp(entry.at, UTC)
    body = json.encode({"type": type, "timestamp": at, "data": shown(entry)})
    pause = 0.05
    while True:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": entry.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(entry.id, now, body),
        }
        with suppress(httpx.HTTPError):
            response = await http.post(url, content=body, headers=headers)
            if response.is_success:
                return
            if response.is_client_error:
                log.warning("a callback was refused", extra={"answer": response.text})
                return
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
