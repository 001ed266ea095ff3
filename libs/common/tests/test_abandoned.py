"""A process may be paused at any point in its talk with PostgreSQL."""

import asyncio
import sys

import pytest

from counterfoil.common import database as module
from counterfoil.common.database import connected, open_pool
from counterfoil.common.postgres import abandoned
from support.basics import eventually

LOCK = "SELECT pg_try_advisory_xact_lock(1)"


@pytest.fixture
def hasty(monkeypatch):
    for name, value in module._SERVICE_SESSION.items():
        if value == abandoned.SILENCE:
            monkeypatch.setitem(module._SERVICE_SESSION, name, "500ms")
    monkeypatch.setattr(abandoned, "SILENCE", "500ms")
    monkeypatch.setattr(abandoned, "LOOK_SECONDS", 0.01)


async def between_statements(connection):
    pass


async def after_preparing_one(connection):
    # As `fetch` does for a statement that is new to the connection.
    await connection._get_statement("SELECT 1", None)


async def while_rows_are_sent(connection):
    connection._transport.pause_reading()
    await connection.execute("SELECT repeat('x', 50000000)")


ON_LINUX = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="a TCP option")]


@pytest.mark.parametrize(
    "pause",
    [between_statements, after_preparing_one, pytest.param(while_rows_are_sent, marks=ON_LINUX)],
)
async def test_a_paused_process_loses_its_locks(database, hasty, pause):
    dsn = database.dsn("ledger")
    async with (
        connected(dsn, "ledger", **module._SERVICE_SESSION) as paused,
        open_pool(dsn, "ledger") as other,
    ):
        await paused.execute("BEGIN")
        assert await paused.fetchval(LOCK)
        pausing = asyncio.ensure_future(pause(paused))
        await eventually(lambda: other.fetchval(LOCK))
        pausing.cancel()


async def test_it_loses_them_when_those_who_wait_for_them_have_filled_the_pool(database, hasty):
    dsn = database.dsn("ledger")
    async with connected(dsn, "ledger") as paused, open_pool(dsn, "ledger") as other:
        # All at once, so that the pool has nothing to give while its connections are still opening.
        waiters = await asyncio.gather(*(other.acquire() for _ in range(other.get_max_size())))
        await paused.execute("BEGIN")
        assert await paused.fetchval(LOCK)
        await after_preparing_one(paused)
        await asyncio.gather(*(each.execute("SELECT pg_advisory_xact_lock(1)") for each in waiters))
        await eventually(paused.is_closed)


async def test_long_work_is_left_alone(database, hasty):
    dsn = database.dsn("ledger")
    async with (
        connected(dsn, "ledger") as copying,
        connected(dsn, "ledger") as working,
        open_pool(dsn, "ledger"),
    ):

        async def rows():
            yield b"1\n"
            await working.fetch("SELECT pg_sleep(1)")
            yield b"2\n"

        await copying.execute("CREATE TABLE note (n integer)")
        assert await copying.copy_to_table("note", source=rows()) == "COPY 2"
