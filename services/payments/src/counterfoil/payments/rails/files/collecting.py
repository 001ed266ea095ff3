"""Collects payment files from senders' SFTP servers.

    inbox/x  ->  working/<time>-x  ->  done/ or refused/, after reports/<time>-x.pain002.xml

A CSV that stops at the end of a row looks whole, so it stays in the inbox until something proves
that it is, and reports/x.waiting.pain002.xml says what is missing. Every step can be repeated after
a kill.
"""

import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from prometheus_client import Gauge

from counterfoil.common import restores
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.iso20022.pain001 import Defect
from counterfoil.payments.rails.files import reading, reporting, store, wholeness
from counterfoil.payments.rails.files.model import MAX_BYTES, Arrival, Claim, File, Findings
from counterfoil.payments.rails.files.options import Options
from counterfoil.payments.rails.files.receiving import FILES, Receiver, on_disk
from counterfoil.payments.rails.files.remote import Entry, Remote
from counterfoil.payments.rails.files.visiting import Visitor
from counterfoil.payments.rails.files.working_folder import (
    FileChanged,
    WorkingFile,
    WorkingFolder,
    shortened,
)
from counterfoil.payments.rails.hosting import Host

log = logging.getLogger(__name__)

_WAITING = Gauge(
    "counterfoil_sftp_files_waiting", "Files that are not yet known to be whole.", ["sender"]
)


class Collector(Visitor):
    folders = (*Visitor.folders, b"reports")

    def __init__(self, name: str, options: Options, host: Host, receiver: Receiver) -> None:
        variables = f"COUNTERFOIL_RAILS__FILES__SENDERS__{name.upper()}"
        super().__init__(name, variables, options.senders[name], options)
        self._sender = options.senders[name]
        self._pool = host.pool
        self._bic = host.settings.bic
        self._receiver = receiver
        # The files in the inbox whose sender has been told what they lack.
        self._waiting: set[Entry] = set()

    async def is_whole(self, server: Remote, entry: Entry, unchanged_for: float) -> bool:
        """A file that will be refused counts as whole, so that its sender is told."""
        if entry in self._waiting:
            return False
        if self._sender.marker:
            return await self._hold(server, entry, Findings())
        if self._sender.renames_into_place or entry.size > MAX_BYTES:
            return True
        head, _ = await self.ends_of(server, entry)
        if not reading.may_be_list(head):
            return await super().is_whole(server, entry, unchanged_for)
        async with on_disk(server.read(b"inbox/" + entry.name, 0, entry.size)) as path:
            found = await self._receiver.inspect(self._arrival(path, entry))
            if wholeness.can_be_judged(found, reading.is_unfinished_list(path)):
                return True
        return await self._hold(server, entry, found)

    async def before_claim(self, server: Remote, entry: Entry) -> None:
        await _remove_notice(server, entry.name)

    async def after_inbox(self, server: Remote, left: Collection[Entry]) -> None:
        names = {entry.name for entry in left}
        for name in {entry.name for entry in self._waiting} - names:
            await _remove_notice(server, name)
        self._waiting.intersection_update(left)
        _WAITING.labels(self._name).set(len(self._waiting))

    async def work_on(self, folder: WorkingFolder, working: Sequence[WorkingFile]) -> None:
        files = {derive_id("claim", self._name, each.entry.name.hex()): each for each in working}
        claims = await store.claimed(self._pool, list(files)) if files else {}
        for id, file in files.items():
            if id not in claims and (claim := await self._take(folder, file)):
                await store.claim(self._pool, id, claim)
                claims[id] = claim
        for id, claim in claims.items():
            if claim.status != "paying" and (ended := await store.find(self._pool, claim.file)):
                await self._put_away(folder, files[id], ended, claim.checksum)

    async def _hold(self, server: Remote, entry: Entry, found: Findings) -> bool:
        """Leave the file in the inbox, and tell its sender why. The result is always False."""
        name = entry.name.decode(errors="replace")
        lacking = wholeness.what_is_missing(name, found, self._sender.marker)
        notice = reporting.waiting(found, lacking, self._bic)
        await _publish(server, _notice_name(entry.name), [notice])
        self._waiting.add(entry)
        log.warning("a file waits for proof that it is whole", extra={"sender": self._name})
        return False

    async def _take(self, folder: WorkingFolder, file: WorkingFile) -> Claim | None:
        """None if the file has gone back to the inbox, or must wait for a recovery."""
        # The file may have been paid in the lost time, and reading it at every visit is costly.
        if await restores.open_since(self._pool):
            return None
        try:
            stored, checksum = await self._receive(folder, file)
        except FileChanged:
            await folder.put_back(file)
            return None
        except Problem as problem:
            if problem.code != "unavailable":
                raise
            return None
        return Claim(stored.id, stored.status, checksum)

    async def _receive(self, folder: WorkingFolder, file: WorkingFile) -> tuple[File, str | None]:
        marked = file.receipt.marked if file.receipt else self._sender.marker is not None
        vouched_for = marked or self._sender.renames_into_place

        async def confirm(found: Findings) -> None:
            if not (vouched_for or wholeness.can_be_judged(found, unfinished)):
                raise FileChanged
            await folder.check_unchanged(file)

        too_large = file.entry.size > MAX_BYTES
        async with folder.download(file, 0 if too_large else MAX_BYTES) as (path, checksum):
            arrival, unfinished = self._arrival(path, file.entry), reading.is_unfinished_list(path)
            if too_large:
                found = Findings()
                found.defects.add("FF01", f"it is larger than {MAX_BYTES >> 20} MiB; split it")
                return await self._receiver.refuse(arrival, found), None
            return (await self._receiver.receive(arrival, confirm))[0], checksum

    def _arrival(self, path: Path, entry: Entry) -> Arrival:
        sender, name = self._sender, entry.name.decode(errors="replace")
        subject = sender.subject or self._name
        return Arrival(
            path, subject, "sftp", new_traceparent(), name, sender.encoding, sender.accounts
        )

    async def _put_away(
        self, folder: WorkingFolder, file: WorkingFile, ended: File, checksum: str | None
    ) -> None:
        changed = await self._has_changed(folder, file, ended, checksum)
        report = file.entry.name + b".pain002.xml"
        if changed and ended.status == "refused":
            return await folder.put_back(file)
        if changed:
            FILES.labels("sftp", "changed").inc()
            about = {"sender": self._name, "file": ended.id}
            log.error("a file changed after it was accepted", extra=about)
        if changed or not await folder.server.exists(b"reports/" + report):
            unread = Defect("NARR", wholeness.changed_after_reading(ended)) if changed else None
            blocks = await reporting.report(self._pool, ended, self._bic, unread)
            await _publish(folder.server, report, blocks)
        try:
            await folder.check_unchanged(file)
        except FileChanged:
            return None  # The next visit reads it again, and replaces the report if need be.
        return await folder.file_under(file, b"refused" if changed else ended.status.encode())

    async def _has_changed(
        self, folder: WorkingFolder, file: WorkingFile, ended: File, checksum: str | None
    ) -> bool:
        """For a file that was accepted, only a change to its payments counts."""
        if checksum and await folder.still_has(file, checksum, MAX_BYTES):
            return False
        if ended.status == "refused":
            return checksum is not None
        async with on_disk(folder.server.read(file.path, 0, MAX_BYTES)) as path:
            now = await self._receiver.inspect(self._arrival(path, file.entry))
        return bool(now.defects.count) or now.digest != await store.digest(self._pool, ended.id)


def _notice_name(name: bytes) -> bytes:
    return shortened(name) + b".waiting.pain002.xml"


async def _remove_notice(server: Remote, name: bytes) -> None:
    if await server.exists(path := b"reports/" + _notice_name(name)):
        await server.remove(path)


async def _publish(server: Remote, name: bytes, blocks: Iterable[bytes]) -> None:
    """The sender never sees half of a report."""
    report, draft = b"reports/" + name, b"reports/.%b.part" % name
    await server.write(draft, blocks)
    if await server.exists(report):
        await server.remove(report)
    await server.move(draft, report)
