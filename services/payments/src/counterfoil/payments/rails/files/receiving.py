"""Takes a file in. It is stored whole or refused whole, in one transaction. Nothing is paid yet."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from prometheus_client import Counter

from counterfoil.common.database import Connection, transaction
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.payments.rails.files import chunks, reading, rules, store
from counterfoil.payments.rails.files.model import Arrival, File, Findings, unpack
from counterfoil.payments.rails.files.reading import Spool
from counterfoil.payments.rails.hosting import Host

_READ_AT_ONCE = 2
_FILES = Counter("counterfoil_files", "Payment files that came.", ["door", "outcome"])


@asynccontextmanager
async def on_disk(blocks: AsyncIterable[bytes]) -> AsyncIterator[Path]:
    with TemporaryDirectory(prefix="counterfoil-file-") as folder:
        path = Path(folder, "file")
        with path.open("wb") as file:  # noqa: ASYNC230  (it only reaches the page cache)
            async for block in blocks:
                file.write(block)
        yield path


class Receiver:
    def __init__(self, host: Host, rail: str, wake_payer: Callable[[], None]) -> None:
        self._pool = host.pool
        self._intake = host.intake
        self._directory = Directory(host.settings)
        self._rail = rail
        self._wake_payer = wake_payer
        self._readers = asyncio.Semaphore(_READ_AT_ONCE)

    async def receive(self, arrival: Arrival) -> tuple[File, bool]:
        """The file, and whether it is new. It is safe to repeat."""
        with TemporaryFile() as scratch:
            spool, decimals = Spool(scratch), await store.decimals(self._pool)
            async with self._readers:
                found = await asyncio.to_thread(
                    reading.read, arrival, self._directory, decimals, spool
                )
            id = rules.file_id(arrival.sender, found.message_id, found.digest)
            fresh = not found.defects.count and await self._keep(id, arrival, found, spool)
        if not (fresh or found.defects.count):
            same = await store.digest(self._pool, id) == found.digest
            if cause := rules.clash(await self._stored(id), same, datetime.now(UTC)):
                found.defects.add("DU01", cause)
        if found.defects.count:
            return await self.refuse(arrival, found), False
        _FILES.labels(arrival.door, "accepted" if fresh else "repeated").inc()
        self._wake_payer()
        return await self._stored(id), fresh

    async def refuse(self, arrival: Arrival, found: Findings) -> File:
        """It does not use up the message id. The same refusal again is the same record."""
        causes = "\n".join(defect.detail for defect in found.defects.kept)
        same = arrival.sender, arrival.name or "", found.message_id or "", found.digest, causes
        id = derive_id("refused file", *same)
        async with transaction(self._pool) as tx:
            await store.insert(tx, id, arrival, found, self._rail, "refused")
        _FILES.labels(arrival.door, "refused").inc()
        return await self._stored(id)

    async def _keep(self, id: str, arrival: Arrival, found: Findings, spool: Spool) -> bool:
        """False if the id is taken, or one of the lines turns out to have a defect."""
        if await store.digest(self._pool, id) is not None:
            return False
        if found.has_payouts:
            await self._check_payouts(arrival, found, spool)
        if found.defects.count:
            return False
        try:
            async with transaction(self._pool) as tx:
                if fresh := await store.insert(tx, id, arrival, found, self._rail, "paying"):
                    if found.message_id is None:
                        await _mark_lines(tx, id, arrival.sender, found.place, spool)
                    await chunks.insert(tx, id, spool)
        except rules.Faulty as fault:
            found.defects.add(*fault.args)
            return False
        return fresh

    async def _check_payouts(self, arrival: Arrival, found: Findings, spool: Spool) -> None:
        now = datetime.now(UTC)
        for _, _, lines, names in spool:
            payouts = [each for each in unpack(lines, names) if each[0].destination is None]
            requests = [("", rules.request(*each, self._rail, now)) for each in payouts]
            orders = await self._intake.check(arrival.sender, arrival.traceparent, requests)
            for (line, _), problem in zip(payouts, orders, strict=True):
                if isinstance(problem, Problem):
                    cause = f"{found.place} {line.place}: {problem.detail}"
                    found.defects.add(rules.reason_of(problem.code), cause)
            await asyncio.sleep(0)

    async def _stored(self, id: str) -> File:
        file = await store.find(self._pool, id)
        assert file
        return file


async def _mark_lines(tx: Connection, id: str, sender: str, place: str, spool: Spool) -> None:
    """With no message id, a corrected copy of a file would otherwise pay its other lines twice."""
    await store.lock_sender(tx, sender)
    for _, _, lines, names in spool:
        places = {rules.mark(sender, *each): each[0].place for each in unpack(lines, names)}
        if taken := await store.mark_lines(tx, id, list(places)):
            first = min(taken, key=places.__getitem__)
            raise rules.Faulty(
                "DU01",
                f"{place} {places[first]}: this payment was also in file {taken[first]}, and "
                "neither has a message id; give this one an id, and only the lines to be paid now",
            )
