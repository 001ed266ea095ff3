"""Moves one outbox to the transport: read, publish, await every acknowledgement, then delete.

Whatever is killed in between, the rows are still there and go out again, so the worst that can
happen is a repeat. That holds for a leader that was replaced while it was paused, too.

While traffic is light the relay listens, and a writer's commit wakes it. Under load it stops
listening, which spares the writers NOTIFY, and rests between rounds instead.
"""

import asyncio
import gc
import logging
import time
from datetime import datetime

from opentelemetry.trace import SpanKind
from prometheus_client import Counter

from counterfoil.common.bus.transport import Publisher
from counterfoil.common.cancelling import rest, within
from counterfoil.common.database import Connection, connected
from counterfoil.common.draining import to_its_end
from counterfoil.common.messages.envelope import cloud_events
from counterfoil.common.messages.markers import Progress
from counterfoil.common.postgres import abandoned
from counterfoil.common.telemetry import tracing
from counterfoil.outbox_relay import store
from counterfoil.outbox_relay.marking import Marks
from counterfoil.outbox_relay.pacing import Pace
from counterfoil.outbox_relay.store import OutboxRow, Round

log = logging.getLogger(__name__)

_FIRST_RETRY, _LONGEST_RETRY = 0.25, 1
_STATEMENT_DEADLINE = 30
# Marks wake it sooner, unless the broker is holding them up.
_LONGEST_SLEEP = 2
_SESSION = {
    # A paused leader loses its connection, and with it the lead.
    "idle_session_timeout": abandoned.SILENCE,
    # That timeout cannot end a session that is blocked on sending it rows or notices.
    "tcp_user_timeout": abandoned.SILENCE,
    # A delete that is lost in a crash only means a repeat.
    "synchronous_commit": "off",
    "enable_seqscan": "off",
    "plan_cache_mode": "force_generic_plan",
}

_PUBLISHED = Counter("counterfoil_published_records", "Records that were relayed.", ["outbox"])


class Relay:
    def __init__(self, owner: str, dsn: str, publisher: Publisher, marks: Marks) -> None:
        self._owner = owner
        self._dsn = dsn
        self._publisher = publisher
        self._marks = marks
        self._woken = marks.alarm()
        self._quiet_since: datetime | None = None
        self._standing_by = False

    @property
    def flowing(self) -> bool:
        """True while it publishes, or stands by for a leader that does."""
        return self._standing_by or bool(self._quiet_since and self._owner in self._marks.heard)

    async def run(self) -> None:
        pause = _FIRST_RETRY
        try:
            while True:
                began = time.monotonic()
                try:
                    async with connected(self._dsn, self._owner, **_SESSION) as connection:
                        await self._lead(connection)
                except Exception as error:
                    self._standing_by, self._quiet_since = False, None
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

    async def _stand_by(self, connection: Connection) -> None:
        """Until it has the lead."""
        looked = time.monotonic()
        while not await within(store.try_to_lead(connection), _STATEMENT_DEADLINE):
            self._standing_by = True
            if time.monotonic() - looked > abandoned.LOOK_SECONDS:
                looked = time.monotonic()
                await within(abandoned.end_abandoned(connection), _STATEMENT_DEADLINE)
            await asyncio.sleep(0.25)
        self._standing_by = False

    async def _lead(self, connection: Connection) -> None:
        await self._stand_by(connection)
        await within(store.on_notice(connection, self._owner, self._woken.set), _STATEMENT_DEADLINE)
        pace, listening = Pace(), False
        while True:
            self._woken.clear()
            seconds = pace.rest_after(await self.relay_once(connection))
            if seconds is not None:
                if listening:
                    await within(store.stop_listening(connection), _STATEMENT_DEADLINE)
                listening = False
                await asyncio.sleep(seconds)
            elif listening:
                await rest(_LONGEST_SLEEP, self._woken)
            elif not (listening := await within(store.listen(connection), _STATEMENT_DEADLINE)):
                await asyncio.sleep(pace.pause)

    async def relay_once(self, connection: Connection) -> Round:
        round = await within(store.pending(connection), _STATEMENT_DEADLINE)
        if round.rows:
            await to_its_end(self._move(connection, round.rows))
        if moved := bool(round.rows) or self._quiet_since is None:
            self._quiet_since = round.began
        self._marks.add(Progress(self._owner, round.as_of, self._quiet_since), moved)
        return round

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
