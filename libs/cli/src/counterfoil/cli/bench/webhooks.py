"""Deliveries a second to one receiver on this machine, which answers at once."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import PATIENCE, Rig
from counterfoil.cli.bench.workloads import PAYMENT_BATCHES, new_id
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.ports import HOST

COMPLETED = "counterfoil.payments.payment_completed.v1"
_ID = re.compile(rb"(?im)^webhook-id: *(\S+)")
_LENGTH = re.compile(rb"(?im)^content-length: *(\d+)")


async def measure(rig: Rig) -> None:
    """A batch of payments for each second of a round, and then the same deliveries again."""
    samples = Samples(rig.say)
    async with receiving() as receiver:
        hook = {"id": new_id(), "url": receiver.url, "types": [COMPLETED]}
        await rig.ask("payments", "POST", "/v1/webhooks", hook)
        await rig.baseline(samples)
        batches = [PAYMENT_BATCHES.request() for _ in range(rig.plan.seconds)]
        began = time.perf_counter()
        count = (await rig.send(PAYMENT_BATCHES, iter(batches))).items
        rate = await receiver.rate(count, began)
        samples.add("Payments in batches of 1,000, until their webhooks", rate)
        await rig.baseline(samples)
        began, path = time.perf_counter(), f"/v1/webhooks/{hook['id']}"
        await rig.ask("payments", "POST", f"{path}/replay", {"status": "delivered"})
        samples.add("Webhooks alone, replayed", await receiver.rate(count, began))
        await rig.ask("payments", "POST", f"{path}/disable", {})
    rig.results.rates += samples.medians()


@asynccontextmanager
async def receiving() -> AsyncIterator["Receiver"]:
    receiver = Receiver()
    with closing(await asyncio.start_server(receiver.serve, HOST, 0)) as server:
        receiver.url = f"http://{HOST}:{server.sockets[0].getsockname()[1]}/"
        try:
            yield receiver
        finally:
            for writer in receiver.connections:
                writer.close()


class Receiver:
    def __init__(self) -> None:
        self.url = ""
        self.connections: list[asyncio.StreamWriter] = []
        self._ids: set[bytes] = set()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.append(writer)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(_LENGTH.findall(head)[0]))
                self._ids.update(_ID.findall(head))
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    async def rate(self, count: int, began: float) -> float:
        """Waits for so many different deliveries, and then forgets them."""
        while len(self._ids) < count:
            if time.perf_counter() - began > PATIENCE:
                raise Failure(f"Of {count:,} webhooks, {len(self._ids):,} arrived.")
            await asyncio.sleep(0.01)
        self._ids.clear()
        return count / (time.perf_counter() - began)
