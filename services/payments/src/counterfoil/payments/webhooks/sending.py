"""Turns the backlog into deliveries, and sends them. Any number of processes may do both.

Each endpoint has a task and connections of its own, and none holds a database connection while
it waits for an answer. So a slow receiver holds up only itself.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing
from typing import Any

from prometheus_client import Counter

from counterfoil.common.bus import outbox
from counterfoil.common.cancelling import rest
from counterfoil.common.database import Pool, report_fault, surviving, transaction
from counterfoil.common.draining import drain, to_its_end
from counterfoil.common.ids import derive_id
from counterfoil.payments.webhooks import deliveries, endpoints, rules
from counterfoil.payments.webhooks.deliveries import New
from counterfoil.payments.webhooks.model import Due, Options, Tried

log = logging.getLogger(__name__)

# The seconds between looks grow while there is no backlog: to `_QUIET` with an endpoint enabled,
# and to `_IDLE` with none. An endpoint that is being sent to is looked at every `_BUSY`.
_SHORTEST_PAUSE, _BUSY, _QUIET, _IDLE = 0.02, 0.1, 0.5, 1.0
# What a lease allows beyond the request, for recording its answer.
_MARGIN = 5
_TRIES = Counter(
    "counterfoil_webhook_tries", "By the status that a delivery was left in.", ["status"]
)
_TRIES.labels("failed")  # exported from the start, so that an alert sees the first one

_Post = Callable[[Due, Sequence[str]], Coroutine[Any, Any, Tried]]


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
        pause = _SHORTEST_PAUSE
        async with asyncio.TaskGroup() as group:
            while True:
                self.changed.clear()
                longest = _IDLE
                with surviving("sending webhooks"):
                    longest = await self._look(group)
                pause = min(pause * 1.5, longest)
                await rest(pause, self.changed)
                if self.changed.is_set():
                    pause = _SHORTEST_PAUSE

    async def _look(self, group: asyncio.TaskGroup) -> float:
        """Set going what is due, and give the longest to wait before looking again."""
        backlog, enabled, due = await endpoints.with_work(self._pool)
        for id in due.keys() - self._busy:
            self._busy.add(id)
            group.create_task(self._serve(id, due[id]))
        if backlog:
            await _split_backlog(self._pool)
            return _SHORTEST_PAUSE
        return _QUIET if enabled else _IDLE

    async def _serve(self, id: str, url: str) -> None:
        # A process that never sends does not pay for aiohttp, which is large.
        from counterfoil.payments.webhooks.posting import Poster

        try:
            async with aclosing(Poster(url, self._sandbox, self._options.timeout)) as poster:
                await to_its_end(self._keep_sending(id, poster.post))
        except Exception as error:
            report_fault("sending webhooks", error)
            await asyncio.sleep(_IDLE)
        finally:
            self._busy.discard(id)

    async def _keep_sending(self, id: str, post: _Post) -> None:
        """A slow answer holds only its own place, and so does a failure until a try succeeds."""
        flying: set[asyncio.Task[Tried]] = set()
        failures, quiet = 0, 0.0
        try:
            # Lingers, so that a trickle of events does not cost a TLS handshake each.
            while flying or (quiet < rules.KEEP_ALIVE and not drain.begun):
                if (room := rules.AT_ONCE - len(flying) - failures) and not drain.begun:
                    leased, secrets = await self._lease(id, room)
                    flying.update(asyncio.create_task(post(due, secrets)) for due in leased)
                if not flying:
                    await asyncio.sleep(_BUSY)
                    quiet += _BUSY
                    continue
                done, flying = await asyncio.wait(
                    flying, timeout=_BUSY, return_when=asyncio.FIRST_COMPLETED
                )
                if tried := [task.result() for task in done]:
                    failures, quiet = rules.failures_after(failures, tried), 0
                    await self._record(id, tried, failures)
                    failures %= rules.AT_ONCE  # it has been rested
        finally:
            for task in flying:
                task.cancel()

    async def _lease(self, id: str, limit: int) -> tuple[list[Due], list[str]]:
        async with self._database:
            leased = await deliveries.lease(self._pool, id, self._options.timeout + _MARGIN, limit)
            return leased, await endpoints.secrets_of(self._pool, id) if leased else []

    async def _record(self, id: str, tried: list[Tried], failures: int) -> None:
        results = [(each, *rules.after(each, self._options.pauses)) for each in tried]
        async with self._database:
            if any(each.attempt.status == rules.GONE for each in tried):
                async with transaction(self._pool) as tx:
                    await endpoints.set_status(tx, id, "disabled", "410 Gone")
                log.warning("disabled a webhook endpoint that is gone", extra={"endpoint": id})
            elif seconds := rules.rest_after(tried, failures, self._options.pauses):
                await endpoints.rest(self._pool, id, seconds)
            await deliveries.record(self._pool, results)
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
