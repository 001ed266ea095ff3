"""How a process that has been told to stop finishes what it has in hand.

The state is the process's own, like the signal that sets it.
"""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

Result = TypeVar("Result")

_FINISH_SECONDS = 5


@dataclass
class Drain:
    begun: bool = False
    waits_ended: bool = False
    _waits: set[asyncio.Event] = field(default_factory=set)

    @contextmanager
    def cutting_short(self, wait: asyncio.Event) -> Iterator[None]:
        """The event is set when the process can hold an answer no longer."""
        if self.waits_ended:
            wait.set()
        self._waits.add(wait)
        try:
            yield
        finally:
            self._waits.discard(wait)

    def end_waits(self) -> None:
        self.waits_ended = True
        for wait in self._waits:
            wait.set()


drain = Drain()


async def to_its_end(work: Coroutine[Any, Any, Result]) -> Result:
    """If the caller is cancelled because the process is stopping, the work gets a few seconds."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        try:
            await asyncio.wait([task], timeout=_FINISH_SECONDS if drain.begun else 0)
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        raise
