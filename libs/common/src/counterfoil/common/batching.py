"""Group commit: callers queue, and one writer takes all that waits into one transaction.

There is no timer. A lone caller is written at once, and under load a batch is whatever arrived
while the last one was being committed.

Under load, Python and PostgreSQL would take turns, each idle half the time. So when a batch is
waiting, the last one's answers are held until the writer is about to wait on a statement.
Sending them, and parsing the requests that follow, then overlaps with the database's work.
"""

import asyncio
import random
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from counterfoil.common.database import CONFLICTS, is_passing
from counterfoil.common.errors import Problem
from counterfoil.common.telemetry import metrics

In = TypeVar("In")
Out = TypeVar("Out")

_BATCH_LIMIT = 10_000
_ALWAYS_TAKEN = 16
_QUEUE_LIMIT = 100_000
_CONFLICT_ATTEMPTS = 8
_FAULT_ATTEMPTS = 2
# Answers are never held longer than this, and this much more for each item of the next batch.
_HOLD_SECONDS, _HOLD_SECONDS_AN_ITEM = 0.003, 0.00005


@dataclass(slots=True)
class _Job(Generic[In, Out]):
    items: Sequence[In]
    done: asyncio.Future[list[Out]]


class Batcher(Generic[In, Out]):
    """`write` answers each item in order, and must be safe to repeat after any failure."""

    def __init__(
        self,
        name: str,
        write: Callable[[list[In]], Awaitable[list[Out]]],
        queue_limit: int = _QUEUE_LIMIT,
    ) -> None:
        self._write = write
        self._queue_limit = queue_limit
        self._jobs: deque[_Job[In, Out]] = deque()
        self._waiting = 0
        self._writer: asyncio.Task[None] | None = None
        self._held: list[tuple[_Job[In, Out], list[Out]]] = []
        self._hold: asyncio.TimerHandle | None = None
        self._sizes = metrics.BATCH_SIZE.labels(name)

    async def submit(self, items: Sequence[In]) -> list[Out]:
        """The items stay together and in order, in one transaction."""
        if not items:
            return []
        if self._waiting + len(items) > self._queue_limit:
            raise Problem("overloaded", "too many writes are waiting; send this one again shortly")
        job: _Job[In, Out] = _Job(items, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._waiting += len(items)
        if self._writer is None:
            self._writer = asyncio.create_task(self._drain())
        return await job.done

    def release_answers(self, share: float = 1) -> None:
        """`write` calls this before each wait, with as much as that wait leaves time for."""
        count = round(len(self._held) * share)
        held, self._held = self._held[:count], self._held[count:]
        if self._hold and not self._held:
            self._hold.cancel()
            self._hold = None
        for job, results in held:
            if not job.done.cancelled():
                job.done.set_result(results)

    async def _drain(self) -> None:
        try:
            while self._jobs:
                await self._settle(self._take())
        finally:
            self._writer = None
            self.release_answers()

    def _take(self) -> list[_Job[In, Out]]:
        jobs, size = [], 0
        held = sum(len(results) for _, results in self._held)
        # Callers come back after their answers, so they settle into two groups that alternate.
        # Even groups overlap best; a group of one beside a group of sixty hardly overlaps at all.
        most = min(max((self._waiting + held) / 2, _ALWAYS_TAKEN), _BATCH_LIMIT)
        while self._jobs and size < most:
            jobs.append(self._jobs.popleft())
            size += len(jobs[-1].items)
        self._waiting -= size
        self._sizes.observe(size)
        if self._held and not self._hold:
            longest = _HOLD_SECONDS + size * _HOLD_SECONDS_AN_ITEM
            self._hold = asyncio.get_running_loop().call_later(longest, self.release_answers)
        return jobs

    async def _settle(self, jobs: list[_Job[In, Out]]) -> None:
        try:
            results = await self._write_with_retries([item for job in jobs for item in job.items])
        except Exception as error:
            if len(jobs) > 1 and (isinstance(error, Problem) or not is_passing(error)):
                # One caller's item is to blame. Halve until it fails alone.
                await self._settle(jobs[: len(jobs) // 2])
                await self._settle(jobs[len(jobs) // 2 :])
                return
            for job in jobs:
                if not job.done.cancelled():
                    job.done.set_exception(error)
            return
        self.release_answers()
        start = 0
        for job in jobs:
            self._held.append((job, results[start : start + len(job.items)]))
            start += len(job.items)

    async def _write_with_retries(self, items: list[In]) -> list[Out]:
        attempt = 1
        while True:
            try:
                return await self._write(items)
            except Exception as error:
                # A lost connection may have committed. The next attempt then finds the ids used.
                most = _CONFLICT_ATTEMPTS if isinstance(error, CONFLICTS) else _FAULT_ATTEMPTS
                if attempt >= most or not is_passing(error):
                    raise
            await asyncio.sleep(random.uniform(0, 0.002 * 2**attempt))
            attempt += 1
