"""Takes a file in. It is stored whole or refused whole, in one transaction. Nothing is paid yet."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from prometheus_client import Counter

from counterfoil.common import restores
from counterfoil.common.database import Connection, transaction
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.payments.rails.files import (
    chunks,
    events,
    identity,
    identity_store,
    legacy,
    lost_files,
    reading,
    resumption,
    rules,
    store,
)
from counterfoil.payments.rails.files.duplicates import DuplicateCheck
from counterfoil.payments.rails.files.model import Arrival, File, Findings, unpack
from counterfoil.payments.rails.files.reading import Spool
from counterfoil.payments.rails.hosting import Host

_READ_AT_ONCE = 2
FILES = Counter("counterfoil_files", "Payment files that came.", ["door", "outcome"])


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

    async def inspect(self, arrival: Arrival) -> Findings:
        """What reading the file shows. Nothing is stored."""
        with TemporaryFile() as scratch:
            return await self._read(arrival, Spool(scratch))

    async def receive(
        self, arrival: Arrival, confirm: Callable[[Findings], Awaitable[None]] | None = None
    ) -> tuple[File, bool]:
        """The file, and whether it is new. It is safe to repeat.

        `confirm` is awaited once the file has been read, and may raise to have nothing stored.
        """
        with TemporaryFile() as scratch:
            found = await self._read(arrival, spool := Spool(scratch))
            if confirm:
                await confirm(found)
            admitted = None if found.defects.count else await self._admit(arrival, found, spool)
        if admitted is None:
            return await self.refuse(arrival, found), False
        id, fresh = admitted
        FILES.labels(arrival.door, "accepted" if fresh else "repeated").inc()
        self._wake_payer()
        return await self._stored(id), fresh

    async def refuse(self, arrival: Arrival, found: Findings) -> File:
        """It does not use up the message id. The same refusal again is the same record."""
        causes = "\n".join(defect.detail for defect in found.defects.kept)
        same = arrival.sender, arrival.name or "", found.message_id or "", found.digest, causes
        id = derive_id("refused file", *same)
        async with transaction(self._pool) as tx:
            await store.insert(tx, id, arrival, found, self._rail, "refused")
        FILES.labels(arrival.door, "refused").inc()
        return await self._stored(id)

    async def _read(self, arrival: Arrival, spool: Spool) -> Findings:
        decimals = await store.decimals(self._pool)
        async with self._readers:
            return await asyncio.to_thread(reading.read, arrival, self._directory, decimals, spool)

    async def _admit(
        self, arrival: Arrival, found: Findings, spool: Spool
    ) -> tuple[str, bool] | None:
        """The file's id and whether it is new, or None after adding the defects that refuse it."""
        if copy := await identity_store.first_copy(self._pool, found, arrival.sender):
            return await self._repeat(found, spool, *copy)
        # Until recovery has run, the file may be one that was paid in the lost time.
        await restores.refuse_while_open(self._pool)
        await legacy.index(self._pool, found.message_id)
        lost = await lost_files.original_of(self._pool, found, spool)
        id = lost or identity.file_id(found.message_id, found.digest)
        # A lost file was accepted once, so a rule that has changed since does not refuse it.
        if found.has_payouts and not lost:
            await self._check_payouts(arrival, found, spool)
        async with transaction(self._pool) as tx:
            await identity_store.lock(tx, found.message_id, found.debtors)
            if copy := await identity_store.first_copy(tx, found, arrival.sender):
                return copy[0], False
            for cause in await DuplicateCheck(tx, self._directory, arrival, found, spool).causes():
                found.defects.add("DU01", cause)
            if found.defects.count:
                return None
            await self._keep(tx, id, arrival, found, spool)
        return id, True

    async def _repeat(
        self, found: Findings, spool: Spool, id: str, received_at: datetime, recovered: bool
    ) -> tuple[str, bool] | None:
        if recovered:
            await restores.refuse_while_open(self._pool)
            if await resumption.resume(self._pool, id, spool):
                return id, False
        if found.message_id is None and datetime.now(UTC) - received_at > identity.RESENT_WITHIN:
            found.defects.add("DU01", identity.sent_before(f"file {id}", received_at))
            return None
        return id, False

    async def _keep(
        self, tx: Connection, id: str, arrival: Arrival, found: Findings, spool: Spool
    ) -> None:
        received_at = await store.insert(tx, id, arrival, found, self._rail, "paying")
        assert received_at, "the lock keeps out every other file that could have this id"
        await identity_store.add_debtors(tx, id, found.message_id, found.debtors)
        await events.file_accepted(tx, id, arrival, found, self._rail, received_at)
        for first, size, packed, people in spool:
            lines = unpack(packed, people)
            marks = [] if found.message_id else [identity.mark(*each) for each in lines]
            await identity_store.add_marks(tx, id, marks)
            await chunks.insert(tx, id, first, size, packed, people)
            impersonal = [line for line, _ in lines]
            await events.lines_accepted(tx, id, first, impersonal, marks, arrival.traceparent)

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
