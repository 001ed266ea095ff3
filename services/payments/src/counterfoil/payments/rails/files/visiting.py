"""Visits an SFTP server, and moves each file that is whole from `inbox` to a name in `working`."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Gauge

from counterfoil.common import database
from counterfoil.common.postgres.abandoned import SILENCE
from counterfoil.payments.rails.files import reading, remote, store
from counterfoil.payments.rails.files.options import Polling, Server
from counterfoil.payments.rails.files.remote import Entry, Remote

log = logging.getLogger(__name__)

# What programs call a file while they are writing it.
_HIDDEN = (b".", b"~")
_UNFINISHED = (b".part", b".partial", b".filepart", b".tmp", b".temp", b".crdownload", b"~")
_LONGEST_NAME = 180
_LONGEST_PAUSE = 60
_HEARTBEAT = 2
_UP = Gauge("counterfoil_sftp_up", "Whether the last visit to a sender went well.", ["sender"])


class Visitor(ABC):
    folders: tuple[bytes, ...] = (b"inbox", b"working", b"done", b"refused")

    def __init__(self, name: str, variables: str, server: Server, options: Polling) -> None:
        """`variables` is where the server's settings come from, for an error to name."""
        self._name = name
        self._options = options
        self._server = server
        self._keys = remote.credentials(variables, server)
        # Since when each file in the inbox has been as it is, and those that look cut short.
        self._since: dict[Entry, float] = {}
        self._cut_short: set[Entry] = set()

    @abstractmethod
    async def work_on(self, server: Remote, working: Sequence[Entry]) -> None:
        """Called at each visit with all that is in `working`, oldest first."""

    def looks_whole(self, head: bytes, tail: bytes) -> bool:
        return reading.looks_whole(head, tail)

    async def run(self) -> None:
        pause = poll = self._options.poll_seconds
        while True:
            try:
                timeout = self._options.timeout_seconds
                async with remote.connect(self._server, self._keys, timeout) as server:
                    for folder in self.folders:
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
        working = await server.files(b"working")
        await self.work_on(server, sorted(working, key=lambda entry: entry.name))

    async def _claim_whole_files(self, server: Remote) -> None:
        entries = [
            entry
            for entry in await server.files(b"inbox")
            if not (entry.name.startswith(_HIDDEN) or entry.name.lower().endswith(_UNFINISHED))
        ]
        if marker := (self._server.marker or "").encode():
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
            if self.looks_whole(head, tail):
                return True
            self._cut_short.add(entry)
        return unchanged_for >= self._options.stalled_seconds


async def _claim(server: Remote, name: bytes) -> None:
    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-".encode()
    short = (
        name
        if len(name) <= _LONGEST_NAME
        else name[-_LONGEST_NAME:].decode(errors="ignore").encode()
    )
    await server.move(b"inbox/" + name, b"working/" + stamp + short)


async def in_one_replica(
    dsn: str, lock: str, work: Sequence[Callable[[], Coroutine[Any, Any, None]]]
) -> None:
    """Run `work` while holding a lock, which the database frees if this process dies or hangs."""
    while True:
        try:
            async with database.connected(dsn, "payments", idle_session_timeout=SILENCE) as session:
                while not await store.lead(session, lock):
                    await asyncio.sleep(_HEARTBEAT)
                async with asyncio.TaskGroup() as group:
                    for start in work:
                        group.create_task(start())
                    while await store.lead(session, lock):
                        await asyncio.sleep(_HEARTBEAT)
        except* database.FAULTS as faults:
            cause = repr(faults.exceptions[0])
            log.warning("collecting files must wait for the database", extra={"cause": cause})
        await asyncio.sleep(1)
