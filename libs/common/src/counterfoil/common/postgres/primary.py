"""Finds the primary among the hosts that a DSN names, and follows it when another is promoted.

A driver takes the first host that accepts writes, waits on one that is silent, and stays with an
old primary for as long as its connections last. So each host is watched. Every promotion begins a
new timeline: the primary is the host on the highest, and there is no going back to a lower one.
"""

import asyncio
import logging
import time
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakSet

import asyncpg

from counterfoil.common.postgres.commits import CarefulConnection
from counterfoil.common.postgres.dialling import CONNECT_SECONDS, Refused, dial, hosts_of

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
# At the start, how long a silent host may keep us from a primary that has answered.
_FIRST_LOOK_SECONDS = 2
_TIMELINE = """
    SELECT CASE WHEN NOT pg_is_in_recovery()
           THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::integer END
"""


async def to_primary(dsn: str, **options: Any) -> CarefulConnection:
    """A connection whose commits are durable, and that sees only commits that are."""
    options["target_session_attrs"] = "read-write"
    connection = await to_any(dsn, **options)
    try:
        await connection.make_durable("synchronous_commit" in options.get("server_settings", ()))
    except BaseException:
        connection.terminate()
        raise
    return connection


async def to_any(dsn: str, **options: Any) -> CarefulConnection:
    """To the one host that is named, even a standby. Of several, to the primary."""
    if "," in hosts_of(dsn):
        return await _cluster(dsn).connect(options)
    return await dial(dsn, **options)


@dataclass
class _Host:
    dsn: str
    heard: bool = False
    # Why it cannot be the primary.
    fault: Exception | None = None


class _Cluster:
    def __init__(self, dsn: str) -> None:
        hosts = hosts_of(dsn)
        before, _, after = dsn.rpartition(hosts)
        self._hosts = [_Host(before + host + after) for host in hosts.split(",")]
        self._primary: _Host | None = None
        self._timeline = 0
        self._connections: WeakSet[CarefulConnection] = WeakSet()
        self._dialling: set[asyncio.Timeout] = set()
        self._watchers: list[asyncio.Task[None]] = []
        self._watching_since = 0.0

    async def connect(self, options: dict[str, Any]) -> CarefulConnection:
        primary = await self._find()
        async with asyncio.timeout(None) as deadline:
            self._dialling.add(deadline)
            try:
                connection = await dial(primary.dsn, **options)
            finally:
                self._dialling.discard(deadline)
        if primary is not self._primary:
            connection.terminate()
            raise ConnectionError("another host was promoted while we connected")
        self._connections.add(connection)
        return connection

    async def _find(self) -> _Host:
        if all(watcher.done() for watcher in self._watchers):  # they end with their event loop
            self._hosts, self._primary = [_Host(host.dsn) for host in self._hosts], None
            self._watchers = [asyncio.create_task(self._watch(host)) for host in self._hosts]
            self._watching_since = time.monotonic()
        while not all(host.heard for host in self._hosts):
            if self._primary and time.monotonic() > self._watching_since + _FIRST_LOOK_SECONDS:
                break
            await asyncio.sleep(0.01)
        if self._primary:
            return self._primary
        for host in self._hosts:
            if isinstance(host.fault, Refused | asyncpg.InvalidAuthorizationSpecificationError):
                raise host.fault.with_traceback(None)
        faults = "; ".join(f"{hosts_of(host.dsn)}: {host.fault!r}" for host in self._hosts)
        raise ConnectionError(f"no host is PostgreSQL's primary. {faults}")

    async def _watch(self, host: _Host) -> None:
        while True:
            try:
                name = {"application_name": "counterfoil-watching"}
                connection = await dial(host.dsn, server_settings=name)
                try:
                    while True:
                        timeline = await connection.fetchval(_TIMELINE, timeout=CONNECT_SECONDS)
                        self._hear(host, timeline)
                        await asyncio.sleep(_LOOK_SECONDS)
                finally:
                    connection.terminate()
            except Exception as error:
                host.heard, host.fault = True, error
            await asyncio.sleep(_LOOK_SECONDS)

    def _hear(self, host: _Host, timeline: int | None) -> None:
        host.heard, host.fault = True, None
        if timeline is None:
            host.fault = ConnectionError("it is a standby")
        elif timeline < self._timeline:
            host.fault = ConnectionError(f"its timeline is {timeline}, not {self._timeline}")
        # On the same timeline it is the same server, by another address.
        elif timeline > self._timeline or not self._primary or self._primary.fault:
            self._timeline = timeline
            if host is not self._primary:
                self._move_to(host)

    def _move_to(self, host: _Host) -> None:
        if self._primary:
            log.warning("following PostgreSQL's new primary", extra={"host": hosts_of(host.dsn)})
        self._primary = host
        for connection in list(self._connections):
            connection.terminate()
        self._connections.clear()
        while self._dialling:
            self._dialling.pop().reschedule(0)


_cluster = cache(_Cluster)
