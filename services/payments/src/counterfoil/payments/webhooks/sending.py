"""Turns the backlog into deliveries, and sends them. Any number of processes may do both.

Each endpoint has a task and connections of its own, and none holds a database connection while
it waits for an answer. So a slow receiver holds up only itself.
"""

import asyncio
import logging
from collections import defaultdict
from contextlib import aclosing

from prometheus_client import Counter

from counterfoil.common.bus import outbox
from counterfoil.common.cancelling import rest
from counterfoil.common.database import Pool, report_fault, surviving, transaction
from counterfoil.common.draining import to_its_end
from counterfoil.common.ids import derive_id
from counterfoil.payments.webhooks import deliveries, endpoints, rules
from counterfoil.payments.webhooks.deliveries import New
from counterfoil.payments.webhooks.model import Options, Tried
from counterfoil.payments.webhooks.posting import KEEP_ALIVE, Poster

log = logging.getLogger(__name__)

# The seconds between looks: with a backlog, with an endpoint enabled, and with none.
_BEHIND, _BUSY, _IDLE = 0.01, 0.1, 1.0
# What a lease allows beyond the request, for recording its answer.
_MARGIN = 5
_TRIES = Counter(
    "counterfoil_webhook_tries", "By the status that a delivery was left in.", ["status"]
)
_TRIES.labels("failed")  # exported from the start, so that an alert sees the first one


class Sender:
    def __init__(self, pool: Pool, options: Options, sandbox: bool) -> None:
        self._pool = pool
        self._options = options
        self._sandbox = sandbox
        # The endpoints that a task of this process is sending to.
        self._busy: set[str] = set()
        # Payments share the pool, and must find connections free however many endpoints are busy.
        self._database = asyncio.Semaphore(2)
        # Set when this process enables an endpoint. Others learn of it within `_IDLE`.
        self.changed = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self.changed.clear()
                pause = _IDLE
                with surviving("sending webhooks"):
                    pause = await self._look(group)
                await rest(pause, self.changed)

    async def _look(self, group: asyncio.TaskGroup) -> float:
        """Set going what is due, and say when to look again."""
        if had_backlog := await deliveries.has_backlog(self._pool):
            await _split_backlog(self._pool)
        enabled = await endpoints.with_work(self._pool)
        for id, (url, is_due) in enabled.items():
            if is_due and id not in self._busy:
                self._busy.add(id)
                group.create_task(self._serve(id, url))
        return _BEHIND if had_backlog else _BUSY if enabled else _IDLE

    async def _serve(self, id: str, url: str) -> None:
        try:
            async with aclosing(Poster(url, self._sandbox, self._options.timeout)) as poster:
                quiet = 0.0
                # Lingers, so that a trickle of events does not cost a TLS handshake each.
                while quiet < KEEP_ALIVE:
                    if await to_its_end(self._send_some(id, poster)):
                        quiet = 0
                    else:
                        await asyncio.sleep(_BUSY)
                        quiet += _BUSY
        except Exception as error:
            report_fault("sending webhooks", error)
            await asyncio.sleep(_IDLE)
        finally:
            self._busy.discard(id)

    async def _send_some(self, id: str, poster: Poster) -> bool:
        seconds = self._options.timeout + _MARGIN
        async with self._database:
            leased = await deliveries.lease(self._pool, id, seconds, rules.AT_ONCE)
            if not leased:
                return False
            secrets = await endpoints.secrets_of(self._pool, id)
        await self._record(id, await asyncio.gather(*(poster.post(d, secrets) for d in leased)))
        return True

    async def _record(self, id: str, tried: list[Tried]) -> None:
        results = [(each, *rules.after(each, self._options.pauses)) for each in tried]
        async with self._database, transaction(self._pool) as tx:
            await deliveries.record(tx, results)
            if any(each.attempt.status == rules.GONE for each in tried):
                await endpoints.set_status(tx, id, "disabled", "410 Gone")
                log.warning("disabled a webhook endpoint that is gone", extra={"endpoint": id})
            elif seconds := rules.rest_after(tried, self._options.pauses):
                await endpoints.rest(tx, id, seconds)
        for each, status, _ in results:
            _TRIES.labels(status).inc()
            if status == "failed":
                log.warning("gave up a webhook", extra={"endpoint": id, "delivery": each.due.id})


async def _split_backlog(pool: Pool) -> None:
    async with transaction(pool) as tx:
        rows = await deliveries.take_backlog(tx)
        wanted = await endpoints.types_of(tx, {id for ids, _, _ in rows for id in ids})
        new: dict[str, list[New]] = defaultdict(list)
        for ids, messages, time in rows:
            for event in outbox.unpack(messages):
                event_id, type, subject, *_ = event
                body = rules.body_of(event, time)
                for id in ids:
                    if type in (wanted[id] or [type]):
                        new[id].append(New(derive_id(id, event_id), type, subject, time, body))
        for id, its in new.items():
            await deliveries.insert(tx, id, its)


async def forget_old(pool: Pool, days: int) -> None:
    while await deliveries.forget_some(pool, days):
        pass
