"""Forward-only migrations: numbered SQL files, applied once each, in order."""

import asyncio
import logging
from hashlib import sha256
from importlib.resources import files
from importlib.resources.abc import Traversable

import asyncpg

from counterfoil.common.database import Connection, connected
from counterfoil.common.errors import Problem
from counterfoil.common.postgres.dialling import Refused

log = logging.getLogger(__name__)

_NOT_UP_YET = (OSError, asyncpg.CannotConnectNowError, asyncpg.PostgresConnectionError)


async def migrate(dsn: str, service: str, *shared: str) -> None:
    """Bring a service's schema up to date, waiting for the database if it is still starting.

    `shared` names the parts from `common/migrations` that the service uses.
    """
    folders = {part: files("counterfoil.common") / "migrations" / part for part in shared}
    folders[service] = files(f"counterfoil.{service}") / "migrations"
    while True:
        try:
            async with connected(dsn, service) as connection, connection.transaction():
                return await apply_migrations(connection, folders)
        except Refused:
            raise
        except _NOT_UP_YET as error:
            log.warning("waiting for the database", extra={"cause": repr(error)})
            await asyncio.sleep(0.5)


async def apply_migrations(tx: Connection, folders: dict[str, Traversable]) -> None:
    """Migrations that a later release applied are left alone, so that it can be rolled back."""
    # A second process that starts now waits here, and then finds the work done.
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('migrate ' || current_schema()))")
    await tx.execute(
        """
        CREATE TABLE IF NOT EXISTS migration (
            name text PRIMARY KEY,
            checksum text NOT NULL,
            applied_at timestamptz NOT NULL DEFAULT now()
        )
        """
    )
    applied = {row[0]: row[1] for row in await tx.fetch("SELECT name, checksum FROM migration")}
    for part, folder in folders.items():
        for file in sorted(folder.iterdir(), key=lambda file: file.name):
            if not file.name.endswith(".sql"):
                continue
            name, sql = f"{part}/{file.name}", file.read_text(encoding="utf-8")
            checksum = sha256(sql.encode()).hexdigest()
            if name not in applied:
                await tx.execute(sql)
                await tx.execute("INSERT INTO migration VALUES ($1, $2)", name, checksum)
            elif applied[name] != checksum:
                raise Problem(
                    "misconfigured",
                    f"This database was made with another {name}. "
                    "Use the version of Counterfoil that made it, or a new database.",
                )
