"""A customer's SFTP server, on loopback. `home(root)` is what it serves; its keys lie beside that.

Each request to open or rename a file takes a behaviour from the script:

    refuse       permission denied
    time_out     no answer
    lose_answer  it is done, and the connection drops before the answer
    down         the connection drops

Any other is `accept`. While the usual behaviour is `refuse`, `time_out` or `down`, signing in and
listing a folder meet it too.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import asyncssh

from counterfoil.cli.sandbox.script import Behaviour, Script
from counterfoil.cli.sandbox.sftp_home import HOST, USER, home, prepare


@dataclass
class SftpServer:
    script: Script
    port: int = 0
    # What was really done, in order: ("read" or "write", path) and ("rename", path, path).
    record: list[tuple[str, ...]] = field(default_factory=list)
    connections: set[asyncssh.SSHServerConnection] = field(default_factory=set)

    def drop_connections(self) -> None:
        for connection in list(self.connections):
            connection.abort()


@asynccontextmanager
async def sftp_server(
    root: Path, port: int, script: Script | None = None
) -> AsyncIterator[SftpServer]:
    """Port 0 takes any that is free."""
    prepare(root)
    server = SftpServer(script or Script())
    listener = await asyncssh.listen(
        HOST,
        port,
        config=None,
        reuse_address=True,
        server_factory=partial(_Door, server),
        server_host_keys=[str(root / "host_key")],
        authorized_client_keys=str(root / "client_key.pub"),
        sftp_factory=partial(_Files, server, home(root)),
    )
    server.port = listener.get_port()
    try:
        yield server
    finally:
        listener.close()
        server.drop_connections()
        await listener.wait_closed()


class _Door(asyncssh.SSHServer):
    def __init__(self, server: SftpServer) -> None:
        self._server = server

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._connection = conn
        self._server.connections.add(conn)

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self._connection)

    async def begin_auth(self, username: str) -> bool:
        usual = self._server.script.usual
        if usual == "down":
            self._connection.abort()
        elif usual == "time_out":
            await self._connection.wait_closed()
        elif usual == "refuse" or username != USER:
            self._connection.set_authorized_keys(asyncssh.SSHAuthorizedKeys())
        return True


class _Files(asyncssh.SFTPServer):
    def __init__(self, server: SftpServer, folder: Path, channel: asyncssh.SSHServerChannel[bytes]):
        super().__init__(channel, chroot=bytes(folder))
        self._server = server

    async def scandir(self, path: bytes) -> AsyncIterator[asyncssh.SFTPName[bytes]]:
        await self._obey(self._server.script.usual)
        async for name in super().scandir(path):
            yield name

    async def open(self, path: bytes, pflags: int, attrs: asyncssh.SFTPAttrs) -> object:
        behaviour = await self._obey(self._server.script.take())
        file = super().open(path, pflags, attrs)
        self._done(behaviour, "write" if pflags & asyncssh.FXF_WRITE else "read", path)
        return file

    async def rename(self, oldpath: bytes, newpath: bytes) -> None:
        behaviour = await self._obey(self._server.script.take())
        super().rename(oldpath, newpath)
        self._done(behaviour, "rename", oldpath, newpath)

    async def _obey(self, behaviour: Behaviour) -> Behaviour:
        if behaviour == "refuse":
            raise asyncssh.SFTPPermissionDenied("the sandbox was told to refuse")
        if behaviour == "down":
            self.connection.abort()
        if behaviour in ("down", "time_out"):
            await self.connection.wait_closed()
            raise asyncssh.SFTPConnectionLost("the sandbox was told not to answer")
        return behaviour

    def _done(self, behaviour: Behaviour, action: str, *paths: bytes) -> None:
        self._server.record.append((action, *(path.decode(errors="replace") for path in paths)))
        if behaviour == "lose_answer":
            self.connection.abort()
