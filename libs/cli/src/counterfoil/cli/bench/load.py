"""An HTTP load. Each connection sends a request when its last is answered, or when one falls due.

It shares the machine with what it measures, so it writes prepared bytes straight to sockets. A
client library would cost more a request than the ledger does.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from math import inf
from typing import cast
from urllib.parse import urlsplit

from httptools import HttpResponseParser

from counterfoil.cli.failure import Failure


@dataclass
class Load:
    url: str
    path: str
    token: str
    # Shared by the connections. The load ends early if it runs out.
    bodies: Iterator[bytes]
    # Given a status and a body, says whether every item in the request succeeded.
    succeeded: Callable[[int, bytes], bool]
    headers: str = ""
    method: str = "POST"
    latencies: list[float] = field(default_factory=list)
    # While the load is held, the connections that are waiting to go on.
    held: list[Callable[[], None]] | None = None

    def hold(self, wanted: bool) -> None:
        waiting, self.held = self.held or [], [] if wanted else None
        for take_turn in waiting:
            take_turn()

    async def run(self, connections: int, seconds: float = inf, pace: float = inf) -> None:
        """`pace` is in requests a second. Those that fall behind it are sent as soon as can be."""
        address, loop = urlsplit(self.url), asyncio.get_running_loop()
        began = time.perf_counter()
        due = count(began, 1 / pace)
        clients = [_Client(self, due, began + seconds) for _ in range(connections)]
        try:
            for client in clients:
                await loop.create_connection(
                    client.itself, address.hostname or "", address.port or 80
                )
            await asyncio.gather(*(client.done for client in clients))
        finally:
            for client in clients:
                client.end(None)


class _Client(asyncio.Protocol):
    def __init__(self, load: Load, due: Iterator[float], deadline: float) -> None:
        self._load = load
        self._due = due
        self._deadline = deadline
        self._head = (
            f"{load.method} {load.path} HTTP/1.1\r\nHost: bench\r\n"
            f"Authorization: Bearer {load.token}\r\n"
            f"Content-Type: application/json\r\n{load.headers}Content-Length: "
        ).encode()
        self._parser = HttpResponseParser(self)
        self._transport: asyncio.Transport | None = None
        self._answer = b""
        self._sent_at = 0.0
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def itself(self) -> "_Client":
        return self

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._take_turn()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end(Failure(f"The connection for {self._load.path} was lost."))

    def on_body(self, body: bytes) -> None:
        self._answer += body

    def on_message_complete(self) -> None:
        status, answer, self._answer = self._parser.get_status_code(), self._answer, b""
        if not self._load.succeeded(status, answer):
            return self.end(Failure(f"{self._load.path} answered {status}: {answer[:300]!r}"))
        self._load.latencies.append(time.perf_counter() - self._sent_at)
        return self._take_turn()

    def end(self, failure: Failure | None) -> None:
        if self._transport:
            self._transport.close()
            self._transport = None
        if self.done.done():
            return
        if failure:
            self.done.set_exception(failure)
        else:
            self.done.set_result(None)

    def _take_turn(self) -> None:
        now, due = time.perf_counter(), next(self._due)
        if max(now, due) >= self._deadline:
            self.end(None)
        elif self._load.held is not None:
            self._load.held.append(self._take_turn)
        elif due > now:
            self.done.get_loop().call_later(due - now, self._send)
        else:
            self._send()

    def _send(self) -> None:
        if self._transport is None or (body := next(self._load.bodies, None)) is None:
            return self.end(None)
        self._sent_at = time.perf_counter()
        return self._transport.write(b"%s%d\r\n\r\n%s" % (self._head, len(body), body))
