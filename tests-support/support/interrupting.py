"""Stops a day's run at a chosen step, and runs a ledger in a process that can be killed there."""

import asyncio
import os
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx

from counterfoil.cli.stack.services import settings_of
from counterfoil.common.database import connected
from support.basics import eventually

_JOURNALS = "LOCK TABLE journal IN SHARE MODE"
# The locks that hold the runner there. Each is let go once the next has been taken.
STEPS = {
    "turning": ["LOCK TABLE business_day IN SHARE MODE"],
    "accruing": ["LOCK TABLE interest_day IN SHARE MODE"],
    "posting": [_JOURNALS],
    "posted": [_JOURNALS, "LOCK TABLE interest_due IN SHARE MODE"],
    "folding": ["SELECT FROM folded FOR UPDATE"],
    "reserve": ["SELECT FROM accrual WHERE is_reserve FOR UPDATE"],
    "finishing": ["SELECT FROM business_day FOR UPDATE"],
}

_BLOCKED = """
    SELECT array_agg(pid) FROM pg_locks
    WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
"""
# With no broker to start: what it publishes stays in its outbox.
_SERVE = """
from counterfoil.cli.serving import DirectTransport, Settings, builder, serve, uvloop
uvloop.run(serve([(builder("ledger"), Settings())], DirectTransport()))
"""


@asynccontextmanager
async def held_up(database, locks, work):
    """Starts `work`, and gives its task and the backends that wait, once some do."""
    async with AsyncExitStack() as stack:
        task = last = None
        for lock in locks:
            holder = await stack.enter_async_context(connected(database.dsn("ledger"), "ledger"))
            await holder.execute(f"BEGIN; {lock}")
            task = task or asyncio.ensure_future(work)
            if last:
                await last.execute("ROLLBACK")
            waiting = await eventually(lambda holder=holder: holder.fetchval(_BLOCKED))
            last = holder
        yield task, waiting


async def expire_lease(database):
    """Instead of waiting five seconds."""
    await database.sql("ledger", "UPDATE lease SET expires_at = '-infinity'")


class LedgerProcess:
    def __init__(self, database):
        settings = settings_of("ledger", database.addresses, database.name) | {"sandbox": True}
        self._variables = {f"COUNTERFOIL_{k.upper()}": str(v) for k, v in settings.items()}
        self._process = None
        self.http = httpx.AsyncClient(
            base_url=database.addresses.url("ledger"),
            headers={"Authorization": f"Bearer {database.token()}"},
            timeout=120,
            trust_env=False,
            verify=False,
        )

    async def start(self):
        self._process = subprocess.Popen(  # noqa: ASYNC220
            [sys.executable, "-c", _SERVE], env=os.environ | self._variables
        )
        await eventually(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()

    async def _answers(self):
        assert self._process.poll() is None
        with suppress(httpx.TransportError):
            return (await self.http.get("/v1/day")).is_success


@asynccontextmanager
async def ledger_process(database):
    ledger = LedgerProcess(database)
    try:
        await ledger.start()
        yield ledger
    finally:
        ledger.kill()
        await ledger.http.aclose()
