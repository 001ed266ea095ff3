"""`counterfoil backup`. It takes no lock that a write waits for."""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from counterfoil.cli.backups import archive, tools
from counterfoil.cli.backups.archive import Manifest
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.common.database import Connection, connected

# Readers before their sources. A service that is behind the ledger catches up by asking again, and
# one that was ahead of it would know of money that the books lack.
ORDER = ("readmodel", "customers", "payments", "ledger")

# The transaction that lends its snapshot sits idle for as long as the dumps take.
_SESSION = {"idle_in_transaction_session_timeout": "0", "application_name": "counterfoil-backup"}


async def back_up(target: Target, folder: Path, sandbox: bool) -> Manifest:
    dsns = {service: target.dsn(service) for service in ORDER}
    async with AsyncExitStack() as stack:
        snapshots: dict[tuple[str, ...], tuple[str, int]] = {}
        # A database that services share takes the turn of the last of them.
        last = {_place(dsn): service for service, dsn in dsns.items()}
        for service in sorted(last.values(), key=ORDER.index):
            lender = await stack.enter_async_context(connected(dsns[service], service, **_SESSION))
            snapshots[_place(dsns[service])] = await _export_snapshot(lender)
        async with connected(dsns["ledger"], "ledger") as ledger:
            if not await ledger.fetchval("SELECT to_regclass('books')"):
                raise Failure("There are no books here to back up: the ledger has never run.")
            ((region, now),) = await ledger.fetch("SELECT region, now() FROM books")
        archive.create(folder)
        dumps = {}
        for service, dsn in dsns.items():
            file = archive.dump_of(folder, service)
            await asyncio.to_thread(_dump, service, dsn, *snapshots[_place(dsn)], file)
            dumps[service] = await asyncio.to_thread(archive.digest, file)
    manifest = Manifest(
        archive.FORMAT, str(uuid4()), now, len(snapshots) == 1, sandbox, region, dumps
    )
    archive.finish(folder, manifest)
    return manifest


def _place(dsn: str) -> tuple[str, ...]:
    parts = urlsplit(dsn)
    return parts.netloc.rpartition("@")[2], parts.path or parts.username or "", parts.query


async def _export_snapshot(connection: Connection) -> tuple[str, int]:
    await connection.transaction(isolation="repeatable_read", readonly=True).start()
    snapshot = await connection.fetchval("SELECT pg_export_snapshot()")
    return snapshot, connection.get_server_version().major


def _dump(service: str, dsn: str, snapshot: str, major: int, file: Path) -> None:
    options = ["--format=custom", f"--schema={service}", f"--snapshot={snapshot}"]
    # A restore must not bring a session that was signed out back to life.
    options.append("--exclude-table-data=readmodel.console_session")
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        with tools.running(tools.find("pg_dump", major), *options, dsn=dsn, stdout=output):
            pass
        os.fsync(output.fileno())
