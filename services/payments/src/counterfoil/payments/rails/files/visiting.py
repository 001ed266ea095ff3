"""Visits an SFTP server, and moves each file that is whole from `inbox` to a name in `working`."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Sequence
from typing import Any

from prometheus_client import Gauge

from counterfoil.common import database
from counterfoil.common.postgres.abandoned import SILENCE
from counterfoil.payments.rails.files import reading, remote, store
from counterfoil.payments.rails.files.options import DEFAULT_MARKERS, Polling, Server
from counterfoil.payments.rails.files.remote import Entry, Remote
from counterfoil.payments.rails.files.working_folder import WorkingFile, WorkingFolder

log = logging.getLogger(__name__)

# What programs call a file while they are writing it.
_HIDDEN = (b".", b"~")
_UNFINISHED = (b".part", b".partial", b".filepart", b".tmp", b".temp", b".crdownload", b"~")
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
        # Since when each file in the inbox has been as it is, and how it begins and ends.
        self._since: dict[Entry, float] = {}
        self._ends: dict[Entry, tuple[bytes, bytes]] = {}

    @abstractmethod
    async def work_on(self, folder: WorkingFolder, working: Sequence[WorkingFile]) -> None:
        """Called at each visit with all that is in `working`, oldest first."""

    async def before_claim(self, server: Remote, entry: Entry) -> None:  # noqa: B027
        """Called just before a file leaves the inbox."""

    async def after_inbox(self, server: Remote, left: Collection[Entry]) -> None:  # noqa: B027
        """Called at each visit with the files that stay in the inbox."""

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

    async def is_whole(self, server: Remote, entry: Entry, unchanged_for: float) -> bool:
        """For a quiet file with no marker. One that stays cut short is taken, to be refused."""
        if self._server.marker:
            return False
        stalled = unchanged_for >= self._options.stalled_seconds
        return stalled or self.looks_whole(*await self.ends_of(server, entry))

    async def ends_of(self, server: Remote, entry: Entry) -> tuple[bytes, bytes]:
        """The first and the last few bytes of a file in the inbox."""
        if entry not in self._ends:
            path = b"inbox/" + entry.name
            head, tail = [
                b"".join([block async for block in server.read(path, at, reading.GLIMPSE)])
                for at in (0, max(0, entry.size - reading.GLIMPSE))
            ]
            self._ends[entry] = head, tail
        return self._ends[entry]

    async def _visit(self, server: Remote) -> None:
        folder = WorkingFolder(server)
        await self._claim_whole_files(folder)
        await self.work_on(folder, await folder.files())

    async def _claim_whole_files(self, folder: WorkingFolder) -> None:
        server = folder.server
        entries, markers = await self._read_inbox(server)
        now = time.monotonic()
        self._since = {entry: self._since.get(entry, now) for entry in entries}
        self._ends = {entry: ends for entry, ends in self._ends.items() if entry in self._since}
        left = []
        for entry in entries:
            its_markers, unchanged_for = markers.get(entry.name, []), now - self._since[entry]
            quiet = unchanged_for >= self._options.quiet_seconds
            marked = any(self._vouches(marker, entry, quiet) for marker in its_markers)
            if marked or (quiet and await self.is_whole(server, entry, unchanged_for)):
                await self.before_claim(server, entry)
                await folder.claim(entry, marked=marked)
                del self._since[entry]
                for marker in its_markers:
                    await server.remove(b"inbox/" + marker.name)
            else:
                left.append(entry)
        await self.after_inbox(server, left)

    def _vouches(self, marker: Entry, file: Entry, quiet: bool) -> bool:
        """A marker that is older than its file was written before the file was whole.

        A sender that is set up with a marker may upload the same old one each time, with its time
        preserved. Its file is taken once it is quiet.
        """
        return marker.modified >= file.modified or (quiet and self._server.marker is not None)

    async def _read_inbox(self, server: Remote) -> tuple[list[Entry], dict[bytes, list[Entry]]]:
        """The files, and by a file's name its markers.

        A marker with no file is removed, or it would vouch for the next upload of that name as soon
        as that began. Unless the sender has a marker setting, one that has content may be a real
        file with an unlucky name, so it is kept as a file and vouches for nothing.
        """
        entries = [
            entry
            for entry in await server.files(b"inbox")
            if not (entry.name.startswith(_HIDDEN) or entry.name.lower().endswith(_UNFINISHED))
        ]
        names = {entry.name for entry in entries}
        files, markers = [], defaultdict(list)
        for entry in entries:
            marked = self._marked_by(entry.name)
            if marked is None or entry in self._since:
                files.append(entry)
            elif marked in names:
                markers[marked].append(entry)
            elif entry.size and not self._server.marker:
                files.append(entry)
            else:
                await server.remove(b"inbox/" + entry.name)
        return files, markers

    def _marked_by(self, name: bytes) -> bytes | None:
        """The name of the file for which this would be a marker."""
        if own := self._server.marker:
            return name.removesuffix(own.encode()) if name.endswith(own.encode()) else None
        stem, dot, ending = name.rpartition(b".")
        return stem if (dot + ending).lower().decode("latin-1") in DEFAULT_MARKERS else None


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
