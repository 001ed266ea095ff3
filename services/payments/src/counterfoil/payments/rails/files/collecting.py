"""Collects payment files from senders' SFTP servers.

    inbox/x  ->  working/<time>-x  ->  done/ or refused/, after reports/<time>-x.pain002.xml

A file is first moved to a name that no other has, so what is reported on and put away is what was
read, even if the sender uses its name again. Every later step can be repeated after a kill.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Gauge

from counterfoil.common import database
from counterfoil.common.ids import derive_id
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.rails.files import reading, remote, reporting, store
from counterfoil.payments.rails.files.model import MAX_BYTES, Arrival, File, Findings
from counterfoil.payments.rails.files.options import Options
from counterfoil.payments.rails.files.receiving import Receiver, on_disk
from counterfoil.payments.rails.files.remote import Entry, Remote
from counterfoil.payments.rails.hosting import Host

log = logging.getLogger(__name__)

_FOLDERS = (b"inbox", b"working", b"reports", b"done", b"refused")
# What programs call a file while they are writing it.
_HIDDEN = (b".", b"~")
_UNFINISHED = (b".part", b".partial", b".filepart", b".tmp", b".temp", b".crdownload", b"~")
_LONGEST_NAME = 180
_LONGEST_PAUSE = 60
_HEARTBEAT = 2
_CUT_SHORT = "it does not end with a line break, so it may be cut short; add one and send it again"
_UP = Gauge("counterfoil_sftp_up", "Whether the last visit to a sender went well.", ["sender"])


class Collector:
    def __init__(self, name: str, options: Options, host: Host, receiver: Receiver) -> None:
        self._name = name
        self._options = options
        self._sender = options.senders[name]
        self._keys = remote.credentials(name, self._sender)
        self._pool = host.pool
        self._bic = host.settings.bic
        self._receiver = receiver
        # Since when each file in the inbox has been as it is, and those that look cut short.
        self._since: dict[Entry, float] = {}
        self._cut_short: set[Entry] = set()

    async def run(self) -> None:
        pause = poll = self._options.poll_seconds
        while True:
            try:
                timeout = self._options.timeout_seconds
                async with remote.connect(self._sender, self._keys, timeout) as server:
                    for folder in _FOLDERS:
                        await server.make(folder)
                    while True:
                        await self._visit(server)
                        _UP.labels(self._name).set(1)
                        await asyncio.sleep(pause := poll)
            except (*remote.FAULTS, *database.FAULTS) as error:
                about = {"sender": self._name, "cause": repr(error)[:300]}
                log.warning("files could not be collected", extra=about)
            except Exception:
                log.exception("collecting files failed", extra={"sender": self._name})
            _UP.labels(self._name).set(0)
            await asyncio.sleep(pause)
            pause = min(pause * 2, max(_LONGEST_PAUSE, poll))

    async def _visit(self, server: Remote) -> None:
        await self._claim_whole_files(server)
        working = sorted(await server.files(b"working"), key=lambda entry: entry.name)
        claims = {derive_id("claim", self._name, entry.name.hex()): entry for entry in working}
        known = await store.claimed(self._pool, list(claims)) if claims else {}
        for claim, entry in claims.items():
            if claim not in known:
                file = await self._receive(server, entry)
                await store.claim(self._pool, claim, file.id)
                known[claim] = file.id, file.status
        for claim, (id, status) in known.items():
            if status != "paying" and (ended := await store.find(self._pool, id)):
                await self._put_away(server, claims[claim].name, ended)

    async def _claim_whole_files(self, server: Remote) -> None:
        entries = [
            entry
            for entry in await server.files(b"inbox")
            if not (entry.name.startswith(_HIDDEN) or entry.name.lower().endswith(_UNFINISHED))
        ]
        if marker := (self._sender.marker or "").encode():
            names = {entry.name for entry in entries}
            for name in (entry.name for entry in entries if entry.name.endswith(marker)):
                if name.removesuffix(marker) in names:
                    await _claim(server, name.removesuffix(marker))
                await server.remove(b"inbox/" + name)
            return
        now = time.monotonic()
        self._since = {entry: self._since.get(entry, now) for entry in entries}
        self._cut_short &= self._since.keys()
        for entry in entries:
            if await self._is_whole(server, entry, now - self._since[entry]):
                await _claim(server, entry.name)

    async def _is_whole(self, server: Remote, entry: Entry, unchanged_for: float) -> bool:
        """One that stays cut short is taken in the end, so that its sender is told."""
        if unchanged_for < self._options.quiet_seconds:
            return False
        if entry not in self._cut_short:
            head, tail = [
                b"".join(
                    [b async for b in server.read(b"inbox/" + entry.name, at, reading.GLIMPSE)]
                )
                for at in (0, max(0, entry.size - reading.GLIMPSE))
            ]
            if reading.looks_whole(head, tail):
                return True
            self._cut_short.add(entry)
        return unchanged_for >= self._options.stalled_seconds

    async def _receive(self, server: Remote, entry: Entry) -> File:
        sender, found = self._sender, Findings()
        if entry.size > MAX_BYTES:
            found.defects.add("FF01", f"it is larger than {MAX_BYTES >> 20} MiB; split it")
        most = 0 if found.defects.count else MAX_BYTES
        async with on_disk(server.read(b"working/" + entry.name, 0, most)) as path:
            name = entry.name.decode(errors="replace")
            subject = sender.subject or self._name
            arrival = Arrival(
                path, subject, "sftp", new_traceparent(), name, sender.encoding, sender.accounts
            )
            if not sender.marker and reading.is_unfinished_list(path):
                found.defects.add("FF01", _CUT_SHORT)
            if found.defects.count:
                return await self._receiver.refuse(arrival, found)
            return (await self._receiver.receive(arrival))[0]

    async def _put_away(self, server: Remote, name: bytes, file: File) -> None:
        report, draft = b"reports/%b.pain002.xml" % name, b"reports/.%b.part" % name
        if not await server.exists(report):
            await server.write(draft, await reporting.report(self._pool, file, self._bic))
            await server.move(draft, report)
        await server.move(b"working/" + name, b"%b/%b" % (file.status.encode(), name))


async def _claim(server: Remote, name: bytes) -> None:
    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-".encode()
    short = (
        name
        if len(name) <= _LONGEST_NAME
        else name[-_LONGEST_NAME:].decode(errors="ignore").encode()
    )
    await server.move(b"inbox/" + name, b"working/" + stamp + short)


async def in_one_replica(dsn: str, work: Sequence[Callable[[], Coroutine[Any, Any, None]]]) -> None:
    """Run `work` while holding a lock, which the database frees if this process dies or hangs."""
    while True:
        try:
            async with database.connected(dsn, "payments", idle_session_timeout="15s") as session:
                while not await store.lead(session):
                    await asyncio.sleep(_HEARTBEAT)
                async with asyncio.TaskGroup() as group:
                    for start in work:
                        group.create_task(start())
                    while await store.lead(session):
                        await asyncio.sleep(_HEARTBEAT)
        except* database.FAULTS as faults:
            cause = repr(faults.exceptions[0])
            log.warning("collecting files must wait for the database", extra={"cause": cause})
        await asyncio.sleep(1)
