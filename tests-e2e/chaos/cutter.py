"""A TCP proxy that can hang up just as the server says that it has committed."""

import asyncio
from collections import deque
from contextlib import suppress

from counterfoil.cli.stack.ports import HOST

POSTGRES_COMMITTED = (b"C\x00\x00\x00\x0bCOMMIT\x00",)
HTTP_COMMITTED = (b"HTTP/1.1 201", b"HTTP/1.1 202")


class Cutter:
    def __init__(self, upstream, signs):
        self._upstream, self._signs = upstream, signs
        self._wanted = deque()
        self._ends = set()

    async def open(self, port):
        self.port = port
        self._server = await asyncio.start_server(self._join, HOST, port)

    def close(self):
        self._server.close()
        for end in self._ends:
            end.transport.abort()

    async def cut(self):
        """Return once an acknowledgement has been dropped, with its connection."""
        self._wanted.append(done := asyncio.Event())
        await done.wait()

    async def _join(self, from_client, to_client):
        ends = {to_client}
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(HOST, self._upstream)
            ends.add(to_server)
            self._ends |= ends
            await asyncio.gather(
                self._pass(from_client, to_server, ()),
                self._pass(from_server, to_client, self._signs),
            )
        self._ends -= ends
        for end in ends:
            end.close()

    async def _pass(self, source, sink, signs):
        with suppress(OSError, RuntimeError):  # uvloop's word for a transport that has closed
            while data := await source.read(1 << 16):
                if self._wanted and any(sign in data for sign in signs):
                    self._wanted.popleft().set()
                    break
                sink.write(data)
                await sink.drain()
        sink.close()
