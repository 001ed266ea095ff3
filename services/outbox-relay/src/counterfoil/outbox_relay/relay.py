"""Moves one outbox to the transport: read, publish, await every acknowledgement, then delete.

Whatever is killed in between, the rows are still there and go out again, so the worst that can
happen is a repeat. That holds for a leader that was replaced while it was paused, too.

The relay polls, because NOTIFY would serialise every commit in the cluster. It looks every few
milliseconds while there is traffic, and less often the longer there has been none.
"""

import asyncio
import gc
import logging
import time
from dataclasses import dataclass
from datetime import datetime

from opentelemetry.trace import SpanKind
from prometheus_client import Counter

from counterfoil.common.bus.transport import Publisher
from counterfoil.common.cancelling import within
from counterfoil.common.database import Connection, connected
from counterfoil.common.draining import to_its_end
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import cloud_events
from counterfoil.common.messages.markers import PROGRESS, Progress
from counterfoil.common.telemetry import tracing
from counterfoil.outbox_relay import store
from counterfoil.outbox_relay.store import OutboxRow

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05
_BUSY_MARK_INTERVAL, _IDLE_MARK_INTERVAL = 0.1, 0.5
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 1
_STATEMENT_DEADLINE = 30
_SESSION = {
    # A paused leader loses its connection, and with it the lead.
    "idle_session_timeout": "15s",
    # A delete that is lost in a crash only means a repeat.
    "synchronous_commit": "off",
    "enable_seqscan": "off",
}

_PUBLISHED = Counter("counterfoil_published_records", "Records that were relayed.", ["outbox"])


@dataclass
class Traffic:
    """Shared by a process's relays, since a message in one outbox soon causes one in another."""

    last_seen: float = float("-inf")

    @property
    def quiet_for(self) -> float:
        return time.monotonic() - self.last_seen


class Relay:
    def __init__(self, owner: str, dsn: str, publisher: Publisher, traffic: Traffic) -> None:
        self._owner = owner
        self._dsn = dsn
        self._publisher = publisher
        self._traffic = traffic
        self._marked = 0.0
        # True while it publishes, or stands by for a leader that does.
        self.flowing = False

    async def run(self) -> None:
        pause = _FIRST_RETRY
        try:
            while True:
                began = time.monotonic()
                try:
                    async with connected(self._dsn, self._owner, **_SESSION) as connection:
                        await self._lead(connection)
                except Exception as error:
                    self.flowing = False
                    extra = {"outbox": self._owner, "cause": repr(error)}
                    log.warning("could not relay", extra=extra)
                # A failure's traceback is a cycle that holds the round's rows, and this process
                # seldom collects. Through an outage they would pile up.
                gc.collect()
                # Each try is a login to the database, which a long outage must not keep busy.
                at_once = time.monotonic() - began < _LONGEST_RETRY
                pause = min(pause * 1.2, _LONGEST_RETRY) if at_once else _FIRST_RETRY
                await asyncio.sleep(pause)
        finally:
            await self._publisher.close()

    async def _lead(self, connection: Connection) -> None:
        while not await within(store.try_to_lead(connection), _STATEMENT_DEADLINE):
            self.flowing = True
            await asyncio.sleep(0.25)
        while True:
            if not await self.relay_once(connection):
                pause = self._traffic.quiet_for / 10
                await asyncio.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))

    async def relay_once(self, connection: Connection) -> bool:
        """Say whether there was anything to publish."""
        async with asyncio.timeout(_STATEMENT_DEADLINE):
            as_of = await store.clock(connection) if self._mark_is_due() else None
            rows, all_there_is = await store.pending(connection)
        if rows:
            await to_its_end(self._move(connection, rows))
            self._traffic.last_seen = time.monotonic()
        if as_of:
            await self._mark(as_of if all_there_is else min(as_of, rows[-1].created_at))
        return bool(rows)

    async def _move(self, connection: Connection, rows: list[OutboxRow]) -> None:
        await self._publish(rows)
        async with asyncio.timeout(_STATEMENT_DEADLINE):
            await store.delete(connection, rows)

    async def _publish(self, rows: list[OutboxRow]) -> None:
        records = []
        for row in rows:
            records += cloud_events(row.topic, self._owner, row.created_at, row.envelopes)
        # The records keep their stored traceparent; these spans only show the hop.
        parents = (parent for row in rows for _, _, _, parent, _ in row.envelopes)
        with tracing.spans(f"relay {self._owner}", parents, SpanKind.PRODUCER):
            await self._publisher.publish(records)
        _PUBLISHED.labels(self._owner).inc(len(records))

    def _mark_is_due(self) -> bool:
        busy = self._traffic.quiet_for < _IDLE_MARK_INTERVAL
        interval = _BUSY_MARK_INTERVAL if busy else _IDLE_MARK_INTERVAL
        # On the same beat for every outbox, so that the read model takes their marks together.
        return time.monotonic() // interval > self._marked // interval or not self.flowing

    async def _mark(self, as_of: datetime) -> None:
        """Tell readers how far this outbox has got, so that they can tell idle from stalled."""
        self._marked = time.monotonic()
        id = f"{self._owner}:{as_of.isoformat()}"
        mark = PROGRESS.wrap(Progress(self._owner, as_of), id, self._owner, "")
        await self._publisher.publish(cloud_events(topics.PROGRESS, self._owner, as_of, [mark]))
        self.flowing = True
