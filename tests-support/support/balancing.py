"""One address for a service's replicas. Like a Kubernetes Service, it goes by readiness."""

import asyncio
from contextlib import asynccontextmanager, suppress
from itertools import count

import httpx

from counterfoil.cli.stack.ports import HOST


class Balancer:
    def __init__(self, backends):
        self._backends = backends
        self._turns = count()
        self._pipes = set()
        self.ready = set()
        # Those whose consumers are connected too.
        self.flowing = set()

    async def probe(self, http):
        while True:
            for port in self._backends:
                ready = flowing = False
                with suppress(httpx.TransportError):
                    answer = await http.get(f"http://{HOST}:{port}/health/ready")
                    ready, flowing = answer.is_success, answer.json().get("messaging")
                (self.ready.add if ready else self.ready.discard)(port)
                (self.flowing.add if flowing else self.flowing.discard)(port)
            await asyncio.sleep(0.5)

    async def join(self, reader, writer):
        self._pipes.add(writer)
        try:
            with suppress(OSError):
                if ready := sorted(self.ready):
                    port = ready[next(self._turns) % len(ready)]
                    answers, backend = await asyncio.open_connection(HOST, port)
                    await asyncio.gather(_pipe(reader, backend), _pipe(answers, writer))
        finally:
            self._pipes.discard(writer)
            writer.close()

    def hang_up(self):
        for writer in self._pipes:
            writer.close()


async def _pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


@asynccontextmanager
async def balancing(port, backends, http):
    balancer = Balancer(backends)
    probing = asyncio.create_task(balancer.probe(http))
    server = await asyncio.start_server(balancer.join, HOST, port)
    try:
        yield balancer
    finally:
        probing.cancel()
        server.close()
        balancer.hang_up()
