"""The `working` folder on an SFTP server, where a file lies between `inbox` and its final folder.

A file gets a name there that no other has, so what is reported on and filed is what was read, even
if the sender uses its name again. An upload that is still open goes on writing to the moved file,
so an empty, hidden receipt records the size at which the file was judged whole, and whether it had
a marker. The receipt is on the server, where it outlasts a kill and a restore of the database.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from counterfoil.payments.rails.files.receiving import on_disk
from counterfoil.payments.rails.files.remote import Entry, Remote

_LONGEST_NAME = 180
_STAMP = re.compile(rb"[0-9]{8}-[0-9]{6}-[0-9]{6}-")
_RECEIPT = re.compile(rb"\.(.+)\.([0-9]+)\.(marked|unmarked)", re.DOTALL)


class FileChanged(Exception):
    """The sender has written to the file since it was judged whole."""


@dataclass(frozen=True)
class Receipt:
    name: bytes
    size: int
    marked: bool


@dataclass(frozen=True)
class WorkingFile:
    """It has no receipt if an earlier release, or a person, put it in the folder."""

    entry: Entry
    receipt: Receipt | None

    @property
    def path(self) -> bytes:
        return b"working/" + self.entry.name


class WorkingFolder:
    def __init__(self, server: Remote) -> None:
        self.server = server

    async def claim(self, entry: Entry, *, marked: bool) -> None:
        """Move a file here from the inbox."""
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-".encode() + shortened(entry.name)
        kind = b"marked" if marked else b"unmarked"
        await self.server.write(b"working/.%b.%d.%b" % (name, entry.size, kind), [])
        await self.server.move(b"inbox/" + entry.name, b"working/" + name)

    async def files(self) -> list[WorkingFile]:
        """Oldest first. A receipt whose file has gone is removed."""
        entries, receipts = {}, {}
        for entry in await self.server.files(b"working"):
            if found := _RECEIPT.fullmatch(entry.name):
                receipts[found[1]] = Receipt(entry.name, int(found[2]), found[3] == b"marked")
            else:
                entries[entry.name] = entry
        for name in receipts.keys() - entries.keys():
            await self.server.remove(b"working/" + receipts[name].name)
        return [WorkingFile(entries[name], receipts.get(name)) for name in sorted(entries)]

    @asynccontextmanager
    async def download(self, file: WorkingFile, most: int) -> AsyncIterator[tuple[Path, str]]:
        """A copy of the first `most` bytes, and their checksum. It may raise `FileChanged`."""
        if file.receipt and file.receipt.size != file.entry.size:
            raise FileChanged
        checksum = sha256()

        async def blocks() -> AsyncIterator[bytes]:
            async for block in self.server.read(file.path, 0, most):
                checksum.update(block)
                yield block

        async with on_disk(blocks()) as path:
            if path.stat().st_size != min(most, file.entry.size):
                raise FileChanged
            await self.check_unchanged(file)
            yield path, checksum.hexdigest()

    async def check_unchanged(self, file: WorkingFile) -> None:
        """Raises `FileChanged` unless the file's size and time are as they were listed."""
        if await self.server.size_and_time(file.path) != (file.entry.size, file.entry.modified):
            raise FileChanged

    async def still_has(self, file: WorkingFile, checksum: str, most: int) -> bool:
        """Reads the file again, because a time in whole seconds cannot show every change."""
        now = sha256()
        async for block in self.server.read(file.path, 0, most + 1):
            now.update(block)
        return now.hexdigest() == checksum

    async def file_under(self, file: WorkingFile, folder: bytes) -> None:
        await self._move_out(file, b"%b/%b" % (folder, file.entry.name))

    async def put_back(self, file: WorkingFile) -> None:
        """Return a file to the inbox to be judged afresh, under its old name if that is free."""
        name = file.entry.name
        stamp = _STAMP.match(name)
        if stamp and not await self.server.exists(b"inbox/" + name[stamp.end() :]):
            name = name[stamp.end() :]
        await self._move_out(file, b"inbox/" + name)

    async def _move_out(self, file: WorkingFile, to: bytes) -> None:
        await self.server.move(file.path, to)
        if file.receipt:
            await self.server.remove(b"working/" + file.receipt.name)


def shortened(name: bytes) -> bytes:
    """Leaves room for what is added to a name, within the 255 bytes that most servers allow."""
    if len(name) <= _LONGEST_NAME:
        return name
    return name[-_LONGEST_NAME:].decode(errors="ignore").encode()
