"""Connections to a service's own schema, and which database faults pass with time."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import asyncpg
from asyncpg import Record as Row
from asyncpg.pool import PoolConnectionProxy
from msgspec import json

from counterfoil.common.errors import Problem
from counterfoil.common.postgres import abandoned
from counterfoil.common.postgres.primary import to_any, to_primary

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[Row] | PoolConnectionProxy[Row]
    Pool: TypeAlias = asyncpg.Pool[Row]
else:
    Connection = asyncpg.Connection
    Pool = asyncpg.Pool

__all__ = ["Connection", "Pool", "Row"]

log = logging.getLogger(__name__)

Value = TypeVar("Value")
# SQL, and then its arguments.
Statement = tuple[Any, ...]

# Everything that talking to PostgreSQL can raise. TimeoutError is an OSError.
FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

# Two writers met, and trying again at once will do.
CONFLICTS = (asyncpg.TransactionRollbackError, asyncpg.UniqueViolationError)

# SQLSTATE classes that blame the data: a bad value, a constraint, a size limit, our own RAISE.
_DATA_CLASSES = ("21", "22", "23", "54", "P0")

_STATEMENT_SECONDS = 30
_SERVICE_SESSION = {
    # A paused process must not hold its row locks for ever.
    "idle_in_transaction_session_timeout": abandoned.SILENCE,
    "tcp_user_timeout": abandoned.SILENCE,
    # Plans are cached, often while a table is still empty. A scan chosen then stays after the
    # table has grown, so services use indexes always, and plan each statement once.
    "enable_seqscan": "off",
    "plan_cache_mode": "force_generic_plan",
}


def is_passing(error: BaseException) -> bool:
    """Whether the fault lies with the database or the load, so that a retry may succeed."""
    if isinstance(error, Problem):
        return error.code in ("overloaded", "unavailable")
    if isinstance(error, ValueError):  # asyncpg could not encode an argument
        return False
    if isinstance(error, asyncpg.PostgresError) and not isinstance(error, CONFLICTS):
        return not (error.sqlstate or "").startswith(_DATA_CLASSES)
    return isinstance(error, FAULTS)


async def connect(dsn: str, schema: str, **session: str) -> "asyncpg.Connection[Row]":
    """A connection of one's own to the primary, with no deadline on its statements."""
    connection = await to_primary(dsn, server_settings=_session(schema) | session)
    await _prepare(connection)
    return connection


@asynccontextmanager
async def connected(dsn: str, schema: str, **session: str) -> AsyncIterator[Connection]:
    connection = await connect(dsn, schema, **session)
    try:
        yield connection
    finally:
        connection.terminate()


@asynccontextmanager
async def reading(dsn: str, schema: str, **session: str) -> AsyncIterator[Connection]:
    """Like `connected`, but a standby will do if it is the only host named."""
    connection = await to_any(dsn, server_settings=_session(schema) | session)
    try:
        await _prepare(connection)
        yield connection
    finally:
        connection.terminate()


@asynccontextmanager
async def open_pool(dsn: str, schema: str) -> AsyncIterator[Pool]:
    pool = await asyncpg.create_pool(
        dsn,
        min_size=1,
        max_size=10,
        connect=cast("Any", to_primary),  # the stubs want every option of `connect` by name
        command_timeout=_STATEMENT_SECONDS,
        server_settings=_session(schema) | _SERVICE_SESSION,
        init=_prepare,
        reset=_keep_session,
    )
    look = partial(_end_abandoned, dsn, schema)
    looking = asyncio.create_task(repeat(abandoned.LOOK_SECONDS, look, pool))
    try:
        yield pool
    finally:
        looking.cancel()
        pool.terminate()


async def _end_abandoned(dsn: str, schema: str, pool: Pool) -> None:
    """Those who wait for a paused process's locks can take up the whole pool."""
    async with asyncio.timeout(_STATEMENT_SECONDS), AsyncExitStack() as held:
        connection: Connection
        try:
            connection = await held.enter_async_context(pool.acquire(timeout=1))
        except TimeoutError:
            connection = await held.enter_async_context(connected(dsn, schema))
        await abandoned.end_abandoned(connection)


@asynccontextmanager
async def transaction(pool: Pool) -> AsyncIterator[Connection]:
    """Never catch an SQL error inside this block: it would end normally, with all rolled back."""
    async with pool.acquire() as connection, connection.transaction():
        yield connection


@asynccontextmanager
async def snapshot(pool: Pool) -> AsyncIterator[Connection]:
    """For several reads that must agree with each other."""
    async with (
        pool.acquire() as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        yield connection


class Overlapped:
    """Runs a connection's statements one at a time, while the caller prepares the next."""

    def __init__(self) -> None:
        self._running: asyncio.Future[None] | None = None

    async def then(self, statements: Callable[[], Awaitable[None]]) -> None:
        """Wait for those before, and set these going."""
        await self.finish()
        self._running = asyncio.ensure_future(statements())
        await asyncio.sleep(0)  # one turn of the loop, in which they are sent

    async def finish(self) -> None:
        running, self._running = self._running, None
        if running:
            await running

    async def __aenter__(self) -> "Overlapped":
        return self

    async def __aexit__(self, *error: object) -> None:
        # A rollback cannot be sent while a statement is running.
        await self.finish()


async def repeat(seconds: float, chore: Callable[[Pool], Awaitable[object]], pool: Pool) -> None:
    """Do a chore at intervals for ever, through any outage of the database."""
    while True:
        await asyncio.sleep(seconds)
        with surviving("a chore"):
            await chore(pool)


@contextmanager
def surviving(work: str) -> Iterator[None]:
    """For background work that is tried again: one damaged row must not stop the service."""
    try:
        yield
    except Exception as error:
        report_fault(work, error)


def report_fault(work: str, error: Exception) -> None:
    if is_passing(error):
        log.warning("%s must wait for the database", work, extra={"cause": repr(error)})
    else:
        log.error("%s failed", work, exc_info=error)


@asynccontextmanager
async def planned_afresh(pool: Pool) -> AsyncIterator[Connection]:
    """For a query whose best plan depends on its arguments, such as a search."""
    async with pool.acquire() as connection, connection.transaction(readonly=True):
        await connection.execute(
            "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_seqscan = on"
        )
        yield connection


def columns(rows: Iterable[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Rows turned into arrays for `unnest`, which would pad a short one with NULL."""
    return list(zip(*rows, strict=True))


def sparse(column: Sequence[Value | None]) -> Sequence[Value | None]:
    """`unnest` pads with NULL, so a column that holds nothing else need not be sent."""
    return () if column.count(None) == len(column) else column


def literal(column: Sequence[int | str | date | None]) -> str:
    """An array as text, for `$1::text::bigint[]`: ten times quicker than asyncpg on large ones.

    Only for numbers, booleans, dates and ids. Arrays and JSON escape free text differently.
    """
    return f"{{{json.encode(column).decode()[1:-1]}}}"


def _session(schema: str) -> dict[str, str]:
    return {
        "search_path": schema,
        "application_name": f"counterfoil-{schema}",
        "default_transaction_isolation": "read committed",
        "timezone": "UTC",
        "jit": "off",
        # A statement whose caller has hung up is ended, and lets go of its locks.
        "client_connection_check_interval": "1s",
    }


async def _prepare(connection: Connection) -> None:
    # Every numeric here is a count of minor units. As text it never meets Decimal's precision.
    await connection.set_type_codec(
        "numeric", schema="pg_catalog", encoder=str, decoder=int, format="text"
    )


async def _keep_session(connection: Connection) -> None:
    """Pooled connections hold no session state, so asyncpg's reset is a wasted round trip."""
