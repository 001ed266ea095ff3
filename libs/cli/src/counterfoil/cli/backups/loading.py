"""`counterfoil restore`. Each schema is replaced in one transaction, which also holds its service.

So after a kill every schema is as it was, or whole and held, and the same command goes on.
"""

import asyncio
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from counterfoil.cli.backups import archive, marking, tools
from counterfoil.cli.backups.archive import Manifest
from counterfoil.cli.backups.dumping import ORDER
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.common.database import Connection, connected
from counterfoil.common.ids import derive_id
from counterfoil.payments.restores.holding import FORGET_UNSENT

# A table that has rows if the service has anything to lose. The read model never has.
_RECORDS = {"ledger": "account", "payments": "payment", "customers": "customer"}

# A service's role owns its schema, but may not make one. So the schema is emptied, and stays.
_EMPTY = """
    DO $$ DECLARE thing record; BEGIN
        FOR thing IN
            SELECT it.type, it.identity
            FROM pg_depend, pg_identify_object(classid, objid, 0) it
            WHERE refclassid = 'pg_namespace'::regclass AND refobjid = '{0}'::regnamespace
              AND deptype = 'n'
            ORDER BY it.type <> 'table'
        LOOP
            EXECUTE format('DROP %s IF EXISTS %s CASCADE', thing.type, thing.identity);
        END LOOP;
    END $$;
"""


async def restore(
    target: Target,
    folder: Path,
    manifest: Manifest,
    services: Sequence[str],
    replace: bool,
    say: Callable[[str], None],
) -> int:
    """Gives the new epoch."""
    run = derive_id("loading", manifest.id, *sorted(services))
    majors, occupied, resuming = {}, [], False
    for service in ORDER:
        async with connected(target.dsn(service), service) as connection:
            if service in services:
                await _check_unused(connection, service)
                majors[service] = connection.get_server_version().major
                if service in _RECORDS and await _has_row(connection, _RECORDS[service]):
                    occupied.append(service)
                resuming |= await _has_row(connection, "restore", f"id = '{run}'")
            if service == "ledger":
                await _check_region(connection, manifest)
    if occupied and not (replace or resuming):
        raise Failure(
            f"There is data here already, in {' and '.join(reversed(occupied))}. "
            "Restore somewhere new, or pass --replace to put the backup in its place."
        )
    # The ledger first: once it is held, nothing moves whatever state the others are left in.
    for service in reversed(majors):
        dump = archive.dump_of(folder, service)
        await asyncio.to_thread(_load, service, target.dsn(service), majors[service], dump, run)
        say(f"Restored {service}")
    return await marking.mark(target, services)


async def _has_row(connection: Connection, table: str, where: str = "true") -> bool:
    if not await connection.fetchval("SELECT to_regclass($1)", table):
        return False
    return bool(await connection.fetch(f"SELECT FROM {table} WHERE {where} LIMIT 1"))


async def _check_unused(connection: Connection, service: str) -> None:
    if not await connection.fetchval("SELECT current_schema()"):
        raise Failure(f"There is no schema {service}. Run `counterfoil provision` first.")
    others = """
        SELECT FROM pg_stat_activity WHERE datname = current_database()
        AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()
    """
    for _ in range(20):  # a connection that has just been closed lingers for a moment
        if not await connection.fetch(others):
            return
        await asyncio.sleep(0.05)
    raise Failure(f"The {service} database is in use. Stop {service} and the relay first.")


async def _check_region(ledger: Connection, manifest: Manifest) -> None:
    if await _has_row(ledger, "account"):
        region = await ledger.fetchval("SELECT region FROM books")
        if region != manifest.region:
            raise Failure(
                f"These are the books of {region}, and the backup is of {manifest.region}."
            )


def _load(service: str, dsn: str, major: int, dump: Path, run: str) -> None:
    reading = ["--no-owner", f"--schema={service}", "--file=-", str(dump.absolute())]
    writing = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
    psql, pg_restore = tools.find("psql", major), tools.find("pg_restore", major)
    with tools.running(psql, *writing, dsn=dsn, stdin=subprocess.PIPE) as writer:
        assert writer.stdin
        writer.stdin.write(
            f"BEGIN; SET client_min_messages = error; {_EMPTY.format(service)}".encode()
        )
        with tools.running(pg_restore, *reading, stdout=subprocess.PIPE) as reader:
            assert reader.stdout
            shutil.copyfileobj(reader.stdout, writer.stdin)
        # Only now: psql would take the end of half a dump for the end of a whole one.
        writer.stdin.write(_ending(service, run).encode())


def _ending(service: str, run: str) -> str:
    relay = f"GRANT USAGE ON SCHEMA {service} TO counterfoil_relay;" if service in _RECORDS else ""
    return f"""
        {relay}
        {FORGET_UNSENT if service == "payments" else ""}
        INSERT INTO {service}.restore (id, cause) VALUES ('{run}', 'loading')
        ON CONFLICT DO NOTHING;
        COMMIT;
        SET client_min_messages = error;
        ANALYZE;
    """
