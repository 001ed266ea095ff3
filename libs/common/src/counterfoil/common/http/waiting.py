"""`Prefer: wait`: hold an answer until a consumer has learnt the outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from counterfoil.common.database import FAULTS
from counterfoil.common.draining import drain

Ended = TypeVar("Ended")

# Another replica's consumer may get the outcome, so the database is asked now and then too:
# less often while outcomes are arriving here.
_FIRST_LOOK, _LOOK_AN_ID = 0.05, 0.0003
_LONGEST_PAUSE = 0.5


@dataclass(eq=False)
class _Waiter(Generic[Ended]):
    pending: set[str]
    ended: dict[str, Ended] = field(default_factory=dict)
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Waiters(Generic[Ended]):
    """`look_up` returns, by id, those of the given things that have ended."""

    def __init__(self, look_up: Callable[[list[str]], Awaitable[Mapping[str, Ended]]]) -> None:
        self._look_up = look_up
        self._by_id: dict[str, set[_Waiter[Ended]]] = {}
        self._arrivals = 0

    def announce(self, ended: Mapping[str, Ended]) -> None:
        """Call this after the commit."""
        self._arrivals += bool(ended)
        self._wake(ended)

    def _wake(self, ended: Mapping[str, Ended]) -> None:
        for id in ended.keys() & self._by_id.keys():
            for waiter in self._by_id.pop(id):
                waiter.ended[id] = ended[id]
                waiter.pending.discard(id)
                if not waiter.pending:
                    waiter.done.set()

    async def wait(self, ids: Collection[str], seconds: float) -> dict[str, Ended]:
        """Those that end within the time, or before this process has to stop."""
        if not ids or not seconds:
            return {}
        waiter: _Waiter[Ended] = _Waiter(set(ids))
        for id in ids:
            self._by_id.setdefault(id, set()).add(waiter)
        poller = asyncio.create_task(self._poll(waiter))
        try:
            async with asyncio.timeout(seconds):
                with drain.cutting_short(waiter.done):
                    await waiter.done.wait()
        except TimeoutError:
            pass
        finally:
            poller.cancel()
            for id in waiter.pending:
                self._by_id[id].discard(waiter)
                if not self._by_id[id]:
                    del self._by_id[id]
        return waiter.ended

    async def _poll(self, waiter: _Waiter[Ended]) -> None:
        pause = min(_FIRST_LOOK + len(waiter.pending) * _LOOK_AN_ID, _LONGEST_PAUSE)
        while waiter.pending:
            arrivals = self._arrivals
            await asyncio.sleep(pause)
            overdue, pause = pause == _LONGEST_PAUSE, min(pause * 2, _LONGEST_PAUSE)
            try:
                if overdue or arrivals == self._arrivals:
                    self._wake(await self._look_up(list(waiter.pending)))
            except FAULTS:
                continue  # the write was accepted; at worst the caller is told "pending"
