"""What a write handler is told about its request, and how it answers."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from msgspec import json
from starlette.responses import Response
from starlette.types import Receive

from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, refuse_derived

MAX_WAIT = 60
_WAIT = re.compile(rb'(?:^|,)\s*wait\s*=\s*"?0*(\d{1,9})', re.IGNORECASE)


@dataclass(slots=True)
class Call:
    actor: str
    path: str
    headers: dict[bytes, bytes]
    traceparent: str
    dry_run: bool
    scopes: frozenset[str]

    def identify(self, supplied: str | None, position: int = 0) -> str:
        """The caller's id, or one derived from its `Idempotency-Key` and the place in a batch."""
        if supplied is not None:
            return refuse_derived(supplied)
        if key := self.headers.get(b"idempotency-key"):
            return derive_id("idempotency key", self.actor, self.path.lower(), key.hex(), position)
        raise Problem("id_required", "give a UUID as `id`, or send an Idempotency-Key header")

    @property
    def wait(self) -> int:
        """The seconds in `Prefer: wait` (RFC 7240), or zero."""
        found = _WAIT.search(self.headers.get(b"prefer", b""))
        return min(int(found[1]), MAX_WAIT) if found else 0


def answer(body: object, status: int = 200) -> Response:
    return Response(json.encode(body), status, media_type="application/json")


def created(body: object, fresh: bool, pending: bool = False) -> Response:
    """200 for a replay or a dry run, 202 while the outcome is still to come, else 201."""
    return answer(body, 200 if not fresh else 202 if pending else 201)


async def read_body(headers: dict[bytes, bytes], receive: Receive, limit: int) -> bytes:
    return b"".join([chunk async for chunk in BodyStream(headers, receive, limit)])


class BodyStream(AsyncIterator[bytes]):
    """Not a generator, which the event loop would have to keep track of for every request."""

    def __init__(self, headers: dict[bytes, bytes], receive: Receive, limit: int) -> None:
        self._receive, self._limit = receive, limit
        self._declared = int(headers.get(b"content-length", b"").lstrip(b"0") or 0)
        self._size, self._more = 0, True

    async def __anext__(self) -> bytes:
        if not self._more:
            raise StopAsyncIteration
        if self._declared <= self._limit:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise Problem("malformed_json", "the connection closed before the body ended")
            chunk: bytes = message.get("body", b"")
            self._size, self._more = self._size + len(chunk), message.get("more_body", False)
            if self._size <= self._limit:
                return chunk
        raise Problem("too_large", f"this route takes a body of at most {self._limit:,} bytes")
