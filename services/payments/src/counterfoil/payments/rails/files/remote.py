"""A sender's SFTP server. Every request has a deadline, and names stay bytes."""

import asyncio
import posixpath
import stat
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import asyncssh

from counterfoil.common.errors import Problem
from counterfoil.payments.rails.files.options import Server

Result = TypeVar("Result")

FAULTS = (asyncssh.Error, OSError)

_BLOCK = 256 * 1024


@dataclass(frozen=True, order=True)
class Entry:
    """A regular file. Entries sort oldest first."""

    modified: int
    name: bytes
    size: int


def credentials(variables: str, sender: Server) -> dict[str, Any]:
    """Only the sender's settings count: no agent, `~/.ssh/config` or `known_hosts` is read."""
    password = sender.password.get_secret_value() if sender.password else None
    try:
        host_keys = [asyncssh.import_public_key(key) for key in sender.host_key]
    except ValueError:
        cause = 'must be a public key such as "ssh-ed25519 AAAA..."'
        raise Problem("misconfigured", f"{variables}__HOST_KEY {cause}") from None
    try:
        keys = [asyncssh.read_private_key(sender.key_file, password)] if sender.key_file else None
    except (OSError, ValueError) as error:
        raise Problem("misconfigured", f"{variables}__KEY_FILE: {error}") from None
    return {
        "known_hosts": (host_keys, [], []),
        "username": sender.username,
        "client_keys": keys,
        # With a key, it is the key's passphrase, and the server must not see it.
        "password": None if keys else password,
        "config": None,
        "agent_path": None,
        "gss_host": None,
        "x509_trusted_certs": None,
    }


class Remote:
    """Paths are relative to the sender's folder."""

    def __init__(self, sftp: asyncssh.SFTPClient, folder: str, seconds: float) -> None:
        self._sftp = sftp
        self._folder = folder.encode()
        self._seconds = seconds

    async def make(self, folder: bytes) -> None:
        if not await self.exists(folder):
            await self._ask(self._sftp.mkdir(self._at(folder)))

    async def exists(self, path: bytes) -> bool:
        return await self._ask(self._sftp.exists(self._at(path)))

    async def size_and_time(self, path: bytes) -> tuple[int, int]:
        attributes = await self._ask(self._sftp.stat(self._at(path)))
        return attributes.size or 0, attributes.mtime or 0

    async def files(self, folder: bytes) -> list[Entry]:
        names = await self._ask(self._sftp.readdir(self._at(folder)))
        return sorted(
            Entry(each.attrs.mtime or 0, each.filename, each.attrs.size or 0)
            for each in names
            if stat.S_ISREG(each.attrs.permissions or 0) and b"/" not in each.filename
        )

    async def read(self, path: bytes, start: int, most: int) -> AsyncIterator[bytes]:
        # After a fault the connection is dropped, so nothing waits on it to close the file.
        file = await self._ask(self._sftp.open(self._at(path), "rb"))
        end = start + most
        while start < end and (
            block := await self._ask(file.read(min(_BLOCK, end - start), start))
        ):
            start += len(block)
            yield cast(bytes, block)
        await self._ask(file.close())

    async def write(self, path: bytes, blocks: Iterable[bytes]) -> None:
        file = await self._ask(self._sftp.open(self._at(path), "wb"))
        for block in blocks:
            await self._ask(file.write(block))
        await self._ask(file.close())

    async def move(self, path: bytes, to: bytes) -> None:
        await self._ask(self._sftp.rename(self._at(path), self._at(to)))

    async def remove(self, path: bytes) -> None:
        await self._ask(self._sftp.remove(self._at(path)))

    def _at(self, path: bytes) -> bytes:
        return posixpath.join(self._folder, path)

    async def _ask(self, request: Awaitable[Result]) -> Result:
        async with asyncio.timeout(self._seconds):
            return await request


@asynccontextmanager
async def connect(sender: Server, keys: dict[str, Any], seconds: float) -> AsyncIterator[Remote]:
    connection = await asyncssh.connect(sender.host, sender.port, connect_timeout=seconds, **keys)
    try:
        async with asyncio.timeout(seconds):
            sftp = await connection.start_sftp_client()
        yield Remote(sftp, sender.folder, seconds)
    finally:
        connection.abort()
